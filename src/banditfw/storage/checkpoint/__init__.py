"""Save and load what learns, without pickle."""
