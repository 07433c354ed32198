"""The setting to recommend, what it gains over the current one, and why."""
