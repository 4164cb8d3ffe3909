"""The evaluator of every task whose models predict the same rows."""
