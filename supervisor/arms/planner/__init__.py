"""CovQValue: plans of several steps, scored by what they gain and what they open up."""
