"""What the code was asked to do, and whether a test checks it."""
