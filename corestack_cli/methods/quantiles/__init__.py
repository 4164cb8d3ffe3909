"""Scoring quantile forecasts, and fitting their blend. What it computes is in `forward.quantiles`."""
