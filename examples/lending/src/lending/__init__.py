"""Loans and fees for a small public library."""
