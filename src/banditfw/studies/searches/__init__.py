"""Studies that look for the best setting."""
