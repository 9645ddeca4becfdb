"""Reading and writing files. Callers do the access control."""
