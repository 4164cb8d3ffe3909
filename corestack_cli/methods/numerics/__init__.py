"""Solvers and array functions that know nothing of ensembles."""
