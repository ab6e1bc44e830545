"""Agents and policies, side by side on the same code."""
