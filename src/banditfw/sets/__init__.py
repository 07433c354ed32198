"""Feasible sets, each known through its linear minimisation oracle."""
