"""What may be tried in one round, and the moves that a search can make in it."""
