"""Streams of losses, fixed in advance."""
