"""The report of the tasks whose models predict the same rows."""
