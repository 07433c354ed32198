"""The margins about a linearised estimate. `interval.interval` puts the rules together."""
