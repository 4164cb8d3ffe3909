"""The restartable stages: store in, store out."""
