"""Offline Frank-Wolfe, for when the gradient or a model is at hand."""
