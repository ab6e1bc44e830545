"""From the accepted tests to a patch and a branch."""
