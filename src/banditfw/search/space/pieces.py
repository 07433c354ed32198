"""The convex piece of a region around each of its points, in which a Frank-Wolfe step may move."""

from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search.space.constraints import Comparison, Count, Curved, Either
from banditfw.search.space.programmes import Rows
from banditfw.search.space.system import System


class Pieces(NamedTuple):
    """Each array has an entry for each point."""

    lower: Array
    upper: Array
    rows: list[Rows]  # besides the system's own


def pieces_at(system: System, points: Array) -> Pieces:
    """Choices stay, and so do counted zeros. A curved limit is taken by its tangent."""
    held = system.unordered | (system.grouped & (points == 0))
    pieces = Pieces(np.where(held, points, system.lower), np.where(held, points, system.upper), [])
    for cut in system.cuts:
        if isinstance(cut, Count):
            _keep_doses(pieces, system, cut, points)
        elif isinstance(cut, Either):
            _keep_alternative(pieces, system, cut, points)
        elif isinstance(cut, Curved):
            slopes = system.slopes(cut.function, points)
            level = np.nan_to_num((slopes * points).sum(axis=1) - cut.function(points))
            _keep(pieces, points, slopes, level + cut.least, level + cut.most)
    return Pieces(np.minimum(pieces.lower, points), np.maximum(pieces.upper, points), pieces.rows)


def _keep_doses(pieces: Pieces, system: System, count: Count, points: Array) -> None:
    """The largest ingredients are the ones that stay in."""
    sizes = np.where(np.isin(system.names, count.names), abs(points) / system.width, -1)
    stays = (-sizes).argsort(axis=1).argsort(axis=1) < count.least
    np.maximum(pieces.lower, system.dose, out=pieces.lower, where=stays & (points > 0))
    np.minimum(pieces.upper, -system.dose, out=pieces.upper, where=stays & (points < 0))


def _keep_alternative(pieces: Pieces, system: System, either: Either, points: Array) -> None:
    """An option that meets the condition leaves the numbers free."""
    waiting = np.ones(len(points), bool)
    for way in sorted(either.alternatives, key=lambda way: isinstance(way, Comparison)):
        taken = waiting & system.meets(way, points)
        waiting &= ~taken
        if not (isinstance(way, Comparison) and taken.any()):
            continue
        row, (least, most) = system.row(way), system.ends(way)
        ends = np.where(taken, least, -np.inf), np.where(taken, most, np.inf)
        if len(way.weights) > 1:
            _keep(pieces, points, np.tile(row, (len(points), 1)), *ends)
            continue
        j = int(abs(row).argmax())
        low, high = np.sort(np.array(ends) / row[j], axis=0)
        pieces.lower[:, j] = np.maximum(pieces.lower[:, j], low)
        pieces.upper[:, j] = np.minimum(pieces.upper[:, j], high)


def _keep(pieces: Pieces, points: Array, rows: Array, least: Array, most: Array) -> None:
    """A point that has strayed past a row may stay where it is."""
    at = (rows * points).sum(axis=1)
    pieces.rows.append(Rows(rows, np.minimum(least, at), np.maximum(most, at)))
