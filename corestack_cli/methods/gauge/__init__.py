"""The maths of the `gauge` commands: signs from a graph of sources, and a sparse direction from samples."""
