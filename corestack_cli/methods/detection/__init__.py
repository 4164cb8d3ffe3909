"""Fusing detectors: their boxes are clustered into rows, which are then placed and scored."""
