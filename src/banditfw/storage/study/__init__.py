"""A study's SQLite file."""
