"""Sets whose linear constraints are all known."""

import math
from functools import cached_property

import numpy as np

from banditfw._core.types import Array
from banditfw.sets.domain import Constraints, ExplicitDomain, bound_violation
from banditfw.sets.geometry import Geometry, make_chart
from banditfw.sets.spanning import enclosed_geometry, span


class ConstrainedDomain(ExplicitDomain):
    """Centred at the analytic centre, which does not depend on the coordinates' units."""

    _constraints: Constraints
    _units: Array | float = 1.0  # each coordinate's size, roughly

    @cached_property
    def _faces(self) -> tuple[Array, Array]:
        """Return the inequalities, bounds included, that do not hold with equality throughout."""
        given, axes = self._constraints, np.eye(self.shape[0])
        rows = np.vstack([given.A_ub, axes, -axes])
        limits = np.concatenate([given.b_ub, given.upper, -given.lower])
        low, high, corners = self._spanning_simplex
        extent = abs(rows) @ (high - low)
        varies = (np.ptp(corners @ rows.T, axis=0) > 1e-9 * extent) & (extent > 0)
        return rows[varies & np.isfinite(limits)], limits[varies & np.isfinite(limits)]

    @cached_property
    def _analytic_center(self) -> Array:
        """Maximise the product of the slacks by damped Newton steps, which never leave the set."""
        (rows, limits), corners = self._faces, self._spanning_simplex.corners
        x, edges = corners.mean(axis=0), (corners[1:] - corners[0]).T
        if not edges.size:  # the set is a single point
            return x
        for _ in range(200):
            scaled = rows @ edges / (limits - rows @ x)[:, None]
            step = np.linalg.lstsq(scaled, -np.ones(len(rows)))[0]
            decrement = np.linalg.norm(scaled @ step)
            x = x + edges @ step / (1 + decrement)
            if decrement < 1e-10:
                break
        return x

    def _measure(self, *, rescaled: bool) -> Geometry:
        low, high, corners = self._spanning_simplex
        chart = make_chart(self._analytic_center, low, high, rescaled=rescaled)
        (rows, limits), (basis, _) = self._faces, span(chart, corners)
        steepness = np.linalg.norm(rows * chart.unit @ basis.T, axis=1)
        inner = ((limits - rows @ chart.center) / steepness).min(initial=math.inf)
        return enclosed_geometry(chart, basis, inner)

    def _violation(self, x: Array, tol: float) -> str | None:
        given = self._constraints
        slack = max(tol, 1e-15) * self._magnitude * self._units
        for name, rows, excess in (
            ("inequality", given.A_ub, given.A_ub @ x - given.b_ub),
            ("equality", given.A_eq, abs(given.A_eq @ x - given.b_eq)),
        ):
            broken = excess > abs(rows) @ (slack + 4 * np.spacing(abs(x)))
            if broken.any():
                return f"it breaks {name} {broken.argmax()} by {excess[broken.argmax()]:.3g}"
        return bound_violation(x, given.lower, given.upper, slack)

    @cached_property
    def _magnitude(self) -> float:
        """The set's size, from two vertices, so that testing a point does not measure the set."""
        direction = np.sin(np.arange(1.0, self.shape[0] + 1)) / self._units
        return float(max(abs(self.lmo(side * direction) / self._units).max() for side in (1, -1)))
