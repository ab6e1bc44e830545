"""The records that the layers pass to each other."""
