"""A report as one terminal screen, as Markdown, and as one self-contained page."""
