"""The challenge directory, and the recipes that write one."""
