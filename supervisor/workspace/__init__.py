"""The user's project, the private copy, the sandbox and the result branch."""
