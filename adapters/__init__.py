"""Coding agents behind one Protocol. Nothing here knows of coverage or bandits."""
