"""The table of results: a row per entry and dataset, from which anyone can recompute the ranks."""
