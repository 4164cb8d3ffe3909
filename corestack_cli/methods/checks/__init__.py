"""Telling leaks, bad labels and slips in new predictions from honest data."""
