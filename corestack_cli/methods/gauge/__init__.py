"""Gauges: finding out which way up each source is, from how the sources relate to each other."""
