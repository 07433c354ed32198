"""A Gaussian process of one outcome, on points whose coordinates span about [0, 1]."""
