"""Unattended nights: the daemon, where to spend, and the budget."""
