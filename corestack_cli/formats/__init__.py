"""A file in, named columns out. Knows formats, and nothing of what a column means."""
