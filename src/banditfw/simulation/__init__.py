"""Streams of losses, the loop that plays them, regret and its bounds."""
