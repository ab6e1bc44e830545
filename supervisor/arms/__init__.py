"""The instructions that scate can give, one arm a file."""
