"""Features in, an arm and its probability out. No processes, files or git."""
