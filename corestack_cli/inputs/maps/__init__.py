"""Segmentation: probability maps and masks in, a pool with a row for each pixel out."""
