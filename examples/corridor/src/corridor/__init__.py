"""A firmware updater."""
