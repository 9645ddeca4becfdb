"""The pages. A view parses, checks access and calls one use case."""
