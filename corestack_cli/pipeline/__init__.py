"""Fitting, opening and applying a blend: what the stages, the report and the API all do."""
