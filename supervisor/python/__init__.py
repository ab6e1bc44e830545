"""All that knows Python and pytest: reading code, editing tests, coverage and mutation."""
