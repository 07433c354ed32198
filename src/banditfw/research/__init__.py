"""Simulations, races between learners, the papers' experiments, and checks of users' parts."""
