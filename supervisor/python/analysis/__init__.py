"""Reading a target: what its tests miss, and how a test could get there."""
