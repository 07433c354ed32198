"""Adaptive survey sampling: estimates with honest intervals, from few costly draws.

A sampler's state is its table of `draws`. `design` decides who is drawn, `estimate` weighs the
values and linearises what is asked, and `intervals` finds the margins. `audit` is monetary-unit
sampling.
"""
