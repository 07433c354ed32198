"""Black-box optimisation under constraints: Bayesian optimisation, and local descent.

A `Campaign` holds a `Problem` and its `Trials`. Bayesian optimisation fits a `gp` to each outcome
(`model`), chooses a batch (`acquisition`) and names the best setting (`recommend`). Where values
are cheap, the derivative-free rules in `local` take its place.
"""
