"""One metric to a module. A new one is found by being here."""
