"""Losses of the proportions of draws, for `UCBFrankWolfe`."""
