"""COCO results and annotations."""
