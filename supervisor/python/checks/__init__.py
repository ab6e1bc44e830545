"""The linters, formatters and type checkers that a project applies to its tests."""
