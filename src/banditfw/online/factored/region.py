"""A factored set as the paper's algorithms see it."""

from dataclasses import replace

from banditfw._core.factors import Matrix, Sum, inner
from banditfw._core.low_rank import LowRank
from banditfw._core.vectors import exact_step
from banditfw.sets.factored.base import FactoredSet


def drawn_in(region: FactoredSet, x: LowRank, factor: float) -> LowRank:
    """Scale a point about the centre, as K_delta is."""
    return x if factor == 1 else factor * x + (1 - factor) * region.center


def step(region: FactoredSet, shrink: float, x: LowRank, target: Sum) -> LowRank:
    """Take one Frank-Wolfe step from x, with exact line search, on |x - target|^2 / 2."""
    direction = target * -1 + x
    vertex = drawn_in(region, region.vertex(direction), shrink)
    away = x - vertex
    share = exact_step(inner(direction, away), inner(away, away))
    return region.diagonal((1 - share) * x + share * vertex, region.max_rank) if share else x


def accumulated(region: FactoredSet, total: Sum, term: Matrix) -> Sum:
    """Add to a running sum. Its factors may have twice the rank that a point may."""
    total += term
    if not isinstance(term, LowRank):
        return total
    max_rank = region.max_rank and 2 * region.max_rank
    return replace(total, low_rank=region.diagonal(total.low_rank, max_rank))
