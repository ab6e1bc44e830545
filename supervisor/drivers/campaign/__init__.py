"""A night's work: many targets, several workers, one budget and one branch."""
