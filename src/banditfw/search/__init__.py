"""The best feasible point of a costly or noisy function, from its values.

The state of a search is its table of trials. A strategy is a function of that table: the rule in
`model`, or the rules in `local`. A `Campaign` joins the two, for `Optimizer` and for studies.
"""
