"""`scate campaign`: many targets, several workers, one budget and one branch."""
