"""The model-based rule: fit all that was seen, make the fit optimistic, and descend on it."""
