"""Loans, fees and holds for a small public library."""
