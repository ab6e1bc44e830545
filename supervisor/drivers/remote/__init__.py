"""Running a target in another process, or on another machine."""
