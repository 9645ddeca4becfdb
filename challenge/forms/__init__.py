"""Participants' forms in one module, and organizers' forms by subject."""
