"""A study as one HTML file, and as tables in a notebook."""
