"""Everything derived from scores. Views read results only through `VisibleResults`."""
