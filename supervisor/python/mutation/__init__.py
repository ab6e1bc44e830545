"""The mutation tester."""
