"""A Gaussian process of one outcome, on inputs that are scaled to about [0, 1]."""
