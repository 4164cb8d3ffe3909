"""Finding models whose rows or classes are out of order, or whose scores are upside down."""
