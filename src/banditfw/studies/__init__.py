"""Studies that last for weeks: one SQLite file, and sheets that go out and come back."""
