"""Plain functions that accept or reject what a turn wrote."""
