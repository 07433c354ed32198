"""Ratings as offsets plus a matrix in a nuclear ball, which is never formed."""
