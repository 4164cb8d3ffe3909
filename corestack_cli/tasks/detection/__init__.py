"""Object detection: COCO results in, fused COCO results out."""
