"""Rules that descend from a start, in batches of probes. They suit roughly convex losses.

Each is a generator that yields a batch and receives its readings, so it reads like the sequential
method. `LocalStrategy` feeds it the table's batches.
"""
