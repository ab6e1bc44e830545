"""`scate audit`: what is wrong with the tests that a project already has."""
