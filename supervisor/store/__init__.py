"""The versioned record of every run."""
