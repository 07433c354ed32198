"""Where experiments may be run: named variables or a set, and constraints written as text."""
