"""Ratings as offsets plus a matrix of low rank, which is never formed."""
