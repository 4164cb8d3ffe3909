"""Blocks of predictions in, users' files out."""
