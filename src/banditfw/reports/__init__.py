"""What a study has found: typed, worded once, and shown as text, JSON, a table or a page."""
