"""Manifests and reports as tables, Markdown, plots and HTML."""
