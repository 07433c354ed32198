"""The best feasible point of a costly or noisy function, from its values.

A search is a `Problem` and a table of `Trials`. A strategy is a function of the two: the rule in
`model`, or the rules in `local`. A `Campaign` joins them, for `Optimizer` and for studies.
"""
