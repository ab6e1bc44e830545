"""Changes to test files that keep their formatting."""
