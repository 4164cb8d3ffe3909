"""A linear stacker that is refitted to any subset of the models without another look at the rows."""
