"""The evaluator of boxes."""
