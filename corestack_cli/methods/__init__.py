"""The maths: arrays in, arrays out. Knows nothing of files or the terminal."""
