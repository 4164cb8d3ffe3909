"""A blend as a file that runs without corestack."""
