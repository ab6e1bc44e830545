"""An arm, a policy and an agent for scate, which turn `>>>` examples into tests."""
