"""Proposing a plan. Every heuristic is here, and nothing else is.

Each question is answered alike: list the candidates, let the data veto them, and rank those left by their
names. If that leaves several that would give different pools, refuse, naming them and the option.
"""
