"""Races between learners, the papers' experiments, and plots."""
