"""What calls the engine: run, step, campaign and compare, and the commands that take no turn."""
