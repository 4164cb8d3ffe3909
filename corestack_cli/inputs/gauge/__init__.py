"""The tables that the `gauge` commands read."""
