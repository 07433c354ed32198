"""A split test as a study."""
