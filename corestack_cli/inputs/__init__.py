"""Users' files in, a pool out."""
