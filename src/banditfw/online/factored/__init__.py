"""Rounds on a factored set, in which no matrix is formed."""
