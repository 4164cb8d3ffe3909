"""What the tasks whose models predict the same rows have in common."""
