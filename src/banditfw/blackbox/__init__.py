"""The best feasible point of a costly or noisy function, from its values.

Each rule is a generator that yields batches of points and receives their readings, so it reads
like the sequential method. `Optimizer` turns the batches into tickets.
"""
