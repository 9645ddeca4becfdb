"""The export archive of one challenge: its format, and its offline verification."""
