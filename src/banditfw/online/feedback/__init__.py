"""Kinds of feedback: where to probe, and how the readings become a gradient."""
