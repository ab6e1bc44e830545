"""Turns of a real model: collecting them, fitting the prior, and the trial of the bandit."""
