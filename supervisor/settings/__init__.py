"""Every setting, and where it may come from."""
