"""Measures, instructs, judges and records."""
