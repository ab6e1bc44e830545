"""Runs inside the project's interpreter, where it is importable as `scate_probe`.

It may use only the standard library, pytest, coverage and relative imports, on Python 3.9 and up.
"""
