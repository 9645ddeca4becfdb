"""Build a challenge directory from an organizer's tables, images and other data files."""

from datasets.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
