"""Several sets side by side."""

import itertools
import math
import reprlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import Axis, matched
from banditfw._core.jit.marks import is_numeric
from banditfw._core.messages import counted, quoted
from banditfw._core.types import Array
from banditfw.sets.blockwise import in_ranges, product_geometry, product_oracle
from banditfw.sets.domain import TOLERANCE, Constraints, ConvexSet
from banditfw.sets.geometry import Geometry

_SHOWN = 6  # a repr names this many parts


class ProductSet(ConvexSet):
    """One point from each of several sets: a budget in each region, or a ball about each layer.

    A point is flat, with the parts' coordinates one after another. `split` gives its pieces, and
    `join` makes it from them. Each part may have units of its own.

    Args:
        parts: A sequence of sets, or a mapping from names to sets. Their points must be dense.

    Examples:
        >>> plan = bfw.ProductSet({"budget": bfw.Simplex(3, total=100), "price": bfw.Box(5, 9)})
        >>> plan.lmo([3, 1, 2, -1])
        array([  0., 100.,   0.,   9.])
        >>> plan.split([20, 30, 50, 7])
        {'budget': array([20., 30., 50.]), 'price': array([7.])}
    """

    def __init__(self, parts: Sequence[ConvexSet] | Mapping[Any, ConvexSet]) -> None:
        if not isinstance(parts, Sequence | Mapping | Iterator):
            raise TypeError(f"parts must be a list or a dict of sets, not {reprlib.repr(parts)}")
        self._is_named = isinstance(parts, Mapping)
        named = dict(parts if isinstance(parts, Mapping) else enumerate(parts))
        _check_parts(named)
        self._keys, self._parts = list(named), tuple(named.values())
        self._settings = {"parts": named if self._is_named else self._parts}
        edges = [0, *itertools.accumulate(math.prod(part.shape) for part in self._parts)]
        self._places = list(itertools.starmap(slice, itertools.pairwise(edges)))
        self.shape = (edges[-1],)
        self._labels = self._joined_labels()
        self._takes_negative_costs = self._parts[0]._takes_negative_costs
        leaves = list(self._leaves())
        self._oracle = product_oracle([(at, x._oracle) for at, x in leaves], "vertex")
        if any(x._fine_oracle for _, x in leaves):
            fine = [(at, x._fine_oracle or x._oracle) for at, x in leaves]
            self._fine_oracle = product_oracle(fine, "vertex")
        if all(x._projector for _, x in leaves):
            self._projector = product_oracle([(at, x._projector) for at, x in leaves], "project")

    @property
    def center(self) -> Array:
        """The parts' centres, where learners start."""
        return self.join([part.center for part in self._parts])

    def split(self, x: ArrayLike) -> Any:
        """Return copies of a point's pieces, in their own shapes: a dict if the parts have names.

        Otherwise it is a tuple. Of several points, such as a ticket's, the last axis is split.
        """
        axis = "columns" if hasattr(x, "columns") else "index"
        points = checks.numbers("x", matched("x", x, self._labels, "the ProductSet", axis=axis))
        if points.shape[-1:] != self.shape:
            raise ValueError(f"x must have {self.shape[0]} coordinates, not shape {points.shape}")
        pieces = tuple(piece.copy() for _, _, piece in self._pieces(points))
        return dict(zip(self._keys, pieces, strict=True)) if self._is_named else pieces

    def join(self, pieces: Sequence[ArrayLike] | Mapping[Any, ArrayLike]) -> Array:
        """Return the flat point with these pieces, given by name or in order. It undoes `split`."""
        if not hasattr(pieces, "__len__"):
            raise TypeError(f"pieces must be a list or a dict, not {reprlib.repr(pieces)}")
        ordered = list(matched("pieces", pieces, self._keys, "the ProductSet"))
        if len(ordered) != len(self._parts):
            wanted = counted(len(self._parts), "piece")
            raise ValueError(
                f"the ProductSet needs {wanted}, one for each part, not {len(ordered)}"
            )
        rows = []
        for key, part, given in zip(self._keys, self._parts, ordered, strict=True):
            name = f"the piece {quoted(key)}"
            piece = checks.numbers(name, part._in_order(name, given))
            piece = piece.reshape(1) if piece.ndim == 0 and part.shape == (1,) else piece
            if piece.shape[-len(part.shape) :] != part.shape:
                raise ValueError(f"{name} must have shape {part.shape}, not {piece.shape}")
            rows.append(piece.reshape(*piece.shape[: -len(part.shape)], math.prod(part.shape)))
        if len({row.shape[:-1] for row in rows}) > 1:
            raise ValueError("the pieces hold different numbers of points")
        return np.concatenate(rows, axis=-1)

    def contains(self, x: ArrayLike, tol: float = TOLERANCE) -> bool:
        """Tell whether each piece lies in its part, to a tolerance relative to that part's size.

        A part that has no `contains` is searched with its oracle, to a tolerance of 1e-6 at best.
        """
        point = checks.numbers("x", self._in_order("x", x), self.shape)
        tol = checks.non_negative("tol", tol)
        if not np.isfinite(point).all() or self._violation(point, tol):
            return False
        unknown = ((at, part) for at, part in self._leaves() if not hasattr(part, "contains"))
        return not any(_is_separated(part, point[at], tol) for at, part in unknown)

    def decompose(self, x: ArrayLike) -> tuple[Array, Array]:
        """Return points of the oracle, along the first axis, and weights that mix them into `x`.

        Raises:
            ValueError: `x` lies outside the set.
        """
        point = checks.finite_array("x", self._in_order("x", x), self.shape)
        mixtures = []
        for key, part, piece in self._pieces(point):
            try:
                vertices, weights = part.decompose(piece)
            except ValueError as error:
                raise ValueError(f"in the part {quoted(key)}, {error}") from error
            mixtures.append((vertices.reshape(len(weights), -1), weights.cumsum()[:-1]))
        # Lay each part's weights along [0, 1]. Between two cuts, every part keeps one vertex.
        cuts = np.unique(np.concatenate([[0, 1], *(own.clip(0, 1) for _, own in mixtures)]))
        is_kept = np.diff(cuts) > 1e-14
        starts, weights = cuts[:-1][is_kept], np.diff(cuts)[is_kept]
        blocks = [vertices[own.searchsorted(starts, "right")] for vertices, own in mixtures]
        return np.hstack(blocks), weights / weights.sum()

    def __repr__(self) -> str:
        shown = [
            f"{key!r}: {part!r}" if self._is_named else repr(part)
            for key, part in zip(self._keys, self._parts[:_SHOWN], strict=False)
        ]
        listed = ", ".join(shown + ["..."] * (len(self._parts) > _SHOWN))
        return f"ProductSet({{{listed}}})" if self._is_named else f"ProductSet([{listed}])"

    def _pieces(self, x: Array) -> Iterator[tuple[Hashable, ConvexSet, Array]]:
        for key, part, place in zip(self._keys, self._parts, self._places, strict=True):
            yield key, part, x[..., place].reshape(x.shape[:-1] + part.shape)

    def _leaves(self, start: int = 0) -> Iterator[tuple[slice, ConvexSet]]:
        """Yield the parts with their coordinates, and in place of a product its own parts."""
        for part, place in zip(self._parts, self._places, strict=True):
            if isinstance(part, ProductSet):
                yield from part._leaves(start + place.start)
            else:
                yield slice(start + place.start, start + place.stop), part

    def _joined_labels(self) -> Axis:
        """Keep the parts' labels if they name each coordinate once, or else pair them with keys."""
        own = [
            part._labels if isinstance(part._labels, list) and len(part.shape) == 1 else []
            for part in self._parts
        ]
        if not any(own):
            return self._keys if self._is_named and self.shape == (len(self._keys),) else None
        plain = list(itertools.chain.from_iterable(own))
        if self.shape == (len(set(plain)),):
            return plain
        return [
            (key, label)
            for key, part, labels in zip(self._keys, self._parts, own, strict=True)
            for label in labels or range(math.prod(part.shape))
        ]

    def _measure(self, *, rescaled: bool) -> Geometry:
        parts = [
            (place, in_ranges(part._rescaled) if rescaled else part._euclidean)
            for place, part in self._leaves()
        ]
        return product_geometry(parts, from_python=not is_numeric(self._oracle))

    @cached_property
    def _constraints(self) -> Constraints | None:  # type: ignore[override]
        from scipy.linalg import block_diag  # SciPy loads slowly

        own = [given for part in self._parts if (given := part._constraints)]
        if len(own) < len(self._parts):
            return None
        A_ub, b_ub, A_eq, b_eq, lower, upper = zip(*own, strict=True)
        below, equal = (block_diag(*A_ub), np.hstack(b_ub)), (block_diag(*A_eq), np.hstack(b_eq))
        return Constraints(*below, *equal, np.hstack(lower), np.hstack(upper))

    def _violation(self, x: Array, tol: float) -> str | None:
        for key, part, piece in self._pieces(x):
            if violation := part._violation(piece, tol):
                return f"in the part {quoted(key)}, {violation}"
        return None

    def _evident_violation(self, x: Array) -> str | None:
        for key, part, piece in self._pieces(x):
            if violation := part._evident_violation(piece):
                return f"in the part {quoted(key)}, {violation}"
        return None

    def _flat_contains(self, point: Array) -> bool | None:
        answers = {part._flat_contains(point[place]) for place, part in self._leaves()}
        return False if False in answers else None if None in answers else True

    def _nearest(self, point: Array) -> Array:
        near = point.copy()
        for place, part in self._leaves():
            if part._flat_violation(point[place]):
                near[place] = part._nearest(point[place])
        return near


def _check_parts(parts: dict[Any, ConvexSet]) -> None:
    if not parts:
        raise ValueError("a ProductSet needs at least one part")
    for key, part in parts.items():
        checks.instance(f"the part {quoted(key)}", part, ConvexSet, "a set such as Simplex(3)")
        part._prepare()
        if part._factored is not None:
            raise ValueError(
                f"the part {quoted(key)} is factored, but a product's points are flat arrays: "
                "drop factored=True"
            )
    cyclic = [key for key, part in parts.items() if not part._takes_negative_costs]
    if 0 < len(cyclic) < len(parts):
        raise ValueError(
            f"the part {quoted(cyclic[0])} is a graph with cycles, which takes no negative costs, "
            "but other parts need them: keep only edges that form no cycle"
        )


def _is_separated(part: ConvexSet, point: Array, tol: float) -> bool:
    """Tell whether the oracle finds a plane between a point and the set, in units of its ranges."""
    from banditfw.sets import decomposition  # SciPy's optimisers load slowly

    chart = part._rescaled.chart
    if part._flat_violation(point):
        return True
    vertices, weights = decomposition.nearest_in_hull(part._flat_lmo, point, chart)
    miss = (weights @ vertices - point) * chart.per_unit
    beyond = (part._flat_lmo(miss * chart.per_unit) - point) * chart.per_unit
    return bool(miss @ beyond > max(tol, 1e-6) * np.linalg.norm(miss))
