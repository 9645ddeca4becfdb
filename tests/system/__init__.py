"""System tests: fault injection, resource limits and fuzzing. Run by `make system-tests`."""
