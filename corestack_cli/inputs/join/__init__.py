"""Models joined into one pool: the same rows, the same classes, the same scale."""
