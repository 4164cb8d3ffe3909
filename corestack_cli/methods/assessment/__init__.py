"""The maths of the report: baselines, intervals and the bound."""
