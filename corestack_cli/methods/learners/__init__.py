"""The second-level models that turn the retained models' predictions into one."""
