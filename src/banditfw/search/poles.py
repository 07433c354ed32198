"""Find settings at which a formula has no value, as far as a sample of them can show."""

import math

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Array
from banditfw.search.formulas import Formulas
from banditfw.search.space.layout import Layout

_HALVINGS = 40
_N_CROSSINGS = 8  # that are followed up, for each divisor


def require_values(formulas: Formulas, layout: Layout) -> None:
    for name in formulas.order:
        points, subject = layout.extremes, f"the formula {quoted(name)}"
        values, divisors = _worked_out(formulas, name, layout, points)
        for k, divisor in enumerate(divisors):
            if (divisor == 0).any():
                where = _where(formulas, name, layout, points[abs(divisor).argmin()], "at")
                raise ValueError(f"{subject} divides by zero{where}")
            if (pole := _pole(formulas, name, layout, k, divisor)) is not None:
                where = _where(formulas, name, layout, pole, "near")
                raise ValueError(f"{subject} divides by zero{where}")
        if formulas.is_exact(name) and (gaps := np.isnan(values)).any():
            where = _where(formulas, name, layout, points[gaps.argmax()], "at")
            raise ValueError(f"{subject} has no finite value{where}")


def _worked_out(
    formulas: Formulas, name: str, layout: Layout, points: Array
) -> tuple[Array, list[Array]]:
    """Return a formula's values and its divisors. What is measured is not known yet."""
    place, zeros, divisors = layout.system.place, np.zeros(len(points)), list[Array]()
    values = formulas.of(
        name, lambda x: points[:, place[x]] if x in place else zeros + math.nan, divisors
    )
    return values + zeros, [divisor + zeros for divisor in divisors]


def _pole(formulas: Formulas, name: str, layout: Layout, k: int, divisor: Array) -> Array | None:
    """Bisect between settings at which a divisor has either sign. Steps may pass over its zero."""
    order, points = np.argsort(abs(divisor)), layout.extremes
    below, above = (order[sign * divisor[order] > 0][:_N_CROSSINGS] for sign in (-1, 1))
    if not (n := min(below.size, above.size)) or layout.whole.listed:
        return None
    low, high = points[below[:n]], points[above[:n]]
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_below = _worked_out(formulas, name, layout, middle)[1][k][:, None] < 0
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    found = [x for x in map(layout.whole.settle, low) if x is not None]
    settled = np.reshape(found, (-1, points.shape[1]))
    sizes = abs(_worked_out(formulas, name, layout, settled)[1][k])
    return next(iter(settled[sizes <= 1e-6 * np.nanmedian(abs(divisor))]), None)


def _where(formulas: Formulas, name: str, layout: Layout, point: Array, word: str) -> str:
    setting = layout.named(point)
    cells = {x: setting[x] for x in formulas.inputs(name) if x in setting}
    shown = [f"{x}={y:.3g}" if isinstance(y, float) else f"{x}={y}" for x, y in cells.items()]
    return f" {word} {', '.join(shown[:6])}: change it, or rule that out" if shown else ""
