"""What was learned, as a file that a team can pass on."""
