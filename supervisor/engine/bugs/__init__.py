"""Checking every claim of a bug, whichever arm made it."""
