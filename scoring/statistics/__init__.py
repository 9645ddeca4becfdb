"""Pure functions for confidence intervals of values and ranks, and for entry similarity."""
