"""Draws without replacement: the rule picks a stratum, and the urn one of its units."""

from banditfw._core.compiled import Kernel
from banditfw.allocation.moments import Moments
from banditfw.allocation.sampling.rule import StratumRule
from banditfw.allocation.sampling.urn import Urn


class Dealer:
    """Without an urn, the sources are endless and draws have no unit."""

    def __init__(self, rule: StratumRule, urn: Urn | None) -> None:
        self._rule, self._urn = rule, urn
        if urn is not None:
            rule.capacity[:] = urn.sizes
        self._next_stratum = Kernel(StratumRule.next_stratum, rule)
        self.include = Kernel(Moments.include, rule.moments)

    def deal(self) -> tuple[int, float, int | None] | None:
        """Return a draw's stratum, weight and unit, unless every unit has been drawn."""
        stratum, weight, uniform = self._next_stratum()
        if stratum < 0:
            return None
        if self._urn is None:
            return stratum, weight, None
        return stratum, weight, self._urn.take(stratum, self._undrawn(stratum) + 1, uniform)

    def take_back(self, stratum: int, weight: float, unit: int | None) -> None:
        if self._urn is not None and unit is not None:
            self._urn.put_back(stratum, self._undrawn(stratum), unit)
        self._rule.cancel(stratum, weight)

    def _undrawn(self, stratum: int) -> int:
        return int(self._rule.capacity[stratum]) - int(self._rule.issued[stratum])
