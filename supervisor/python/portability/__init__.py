"""Whether tests pass elsewhere and later: on other machines, in other years, in a fresh clone."""
