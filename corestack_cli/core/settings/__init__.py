"""Each stage's settings, declared once.

A field is at once a command-line option, a keyword of the Python function, and what `run` passes on.
Fields of the same name in two stages are one option of `run`. This package imports nothing heavy.
"""
