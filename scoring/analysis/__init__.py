"""Pure functions for the report's analyses of results. Cheap to import."""
