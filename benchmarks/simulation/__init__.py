"""Simulated agents, and the benchmark of the policies that runs on them."""
