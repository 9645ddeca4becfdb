"""Models of the next symbol in a sequence."""
