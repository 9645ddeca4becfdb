"""Timings of the product against the usual alternatives."""
