"""Files that hold no predictions: a number for each model or class."""
