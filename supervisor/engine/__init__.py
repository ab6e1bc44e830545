"""The turn, the budget and the reward."""
