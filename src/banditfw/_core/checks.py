"""Turn what users pass into plain numbers and float64 arrays, or say what is wrong with it."""

import contextlib
import importlib.util
import math
import operator
import reprlib
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from banditfw._core.types import Array, Shape

MAX_VALUE = 1e100  # the third power of a sampled value or a rating must be finite
# A container's limit on memory, under versions 2 and 1 of Linux's control groups.
_CGROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"

_NUMBERS = (float, int, Real, Decimal, np.bool_)
_COARSEST = 1e-3  # a number coarser than this share of its range may be meant as it stands
SINGLE = 2.0**-22  # the relative error of a few roundings to float32


def real(name: str, value: Any) -> float:
    """Return one number, which may be NaN or infinite."""
    if isinstance(value, _NUMBERS):
        return float(value)
    array = numbers(name, value)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, not {array.size}")
    return array.item()


def finite(name: str, value: Any) -> float:
    number = real(name, value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def positive(name: str, value: Any) -> float:
    number = finite(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {number:g}")
    return number


def non_negative(name: str, value: Any) -> float:
    number = finite(name, value)
    if number < 0:
        raise ValueError(f"{name} must not be negative, but is {number:g}")
    return number


def share(name: str, value: Any) -> float:
    number = finite(name, value)
    if not 0 < number <= 1:
        raise ValueError(f"{name} is a share, above 0 and at most 1, not {number:g}")
    return number


def probability(name: str, value: Any) -> float:
    number = finite(name, value)
    if not 0 < number < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {number:g}")
    return number


def count(name: str, value: Any, least: int = 1) -> int:
    """Return a whole number; a float such as 1e4 counts as one."""
    if isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value}")
    number = finite(name, value)
    if not number.is_integer() or number < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
    return operator.index(value) if isinstance(value, int | np.integer) else int(number)


def workers(value: Any) -> int | None:
    """Return joblib's number of processes."""
    return value if value is None or value == -1 else count("workers", value)


def dimensions(value: Any, ndim: int | None = None) -> Shape:
    shape = tuple(count("each side of shape", side) for side in np.atleast_1d(value).tolist())
    if not shape or (ndim is not None and len(shape) != ndim):
        raise ValueError(f"shape must have {ndim or 'one or more'} sides, not {value!r}")
    return shape


def numbers(name: str, values: Any, shape: Shape | None = None) -> Array:
    """Return a contiguous, writable float64 array, which may be the caller's own."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be a regular array, but its rows differ in length") from None
    if array.dtype.kind not in "fiub":
        if hasattr(values, "toarray"):  # a sparse array of SciPy's
            return numbers(name, values.toarray(), shape)
        for item in array.ravel().tolist():
            if not isinstance(item, _NUMBERS):
                raise TypeError(f"{name} must be numeric, but got {reprlib.repr(item)}")
    if isinstance(values, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    return array.astype(np.float64, order="C", copy=not array.flags.behaved)


def finite_array(name: str, values: Any, shape: Shape | None = None) -> Array:
    """Return a finite float64 array that shares no memory with the caller's."""
    array = numbers(name, values, shape).copy()
    require_finite(name, array)
    return array


def vector(name: str, values: Any, size: int | None = None) -> Array:
    """Return a finite vector; given a size, one number stands for all its entries."""
    array = finite_array(name, values)
    if size is not None and array.ndim == 0:
        return np.full(size, array)
    if array.ndim != 1 or array.size == 0 or size not in (None, array.size):
        raise ValueError(
            f"{name} must hold {size or 'one or more'} numbers in a row, not shape {array.shape}"
        )
    return array


def positive_vector(name: str, values: Any, size: int | None = None) -> Array:
    array = vector(name, values, size)
    require(name, array, array > 0, "be positive")
    return array


def require_finite(name: str, array: Array) -> None:
    require(name, array, np.isfinite(array), "be finite")


def require(name: str, array: Array, holds: Any, requirement: str) -> None:
    """Raise, naming the first entry of the array that breaks the requirement."""
    if not holds.all():
        index = np.unravel_index(np.argmin(holds), array.shape)
        raise ValueError(f"{name} must {requirement}, but {entry(name, index)} is {array[index]:g}")


def bounds(given: Any) -> tuple[float, float]:
    low, high = map(float, finite_array("bounds", given, (2,)))
    if low >= high:
        raise ValueError(f"bounds must be (low, high) with low below high, not {given}")
    return low, high


def entry(name: str, index: Any) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


def names(what: str, given: Any) -> list[str]:
    """Take one name, several, or None."""
    if given is None or isinstance(given, str | int):
        return [] if given is None else [str(given)]
    instance(what, given, Iterable, "a name or a list of names")
    return [str(name) for name in given]


def instance(name: str, value: Any, kind: type, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {example}, not {reprlib.repr(value)}")


def function(name: str, value: Any) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {reprlib.repr(value)}")


def rounding_error(point: Array, ranges: Array | float) -> Array:
    """Return half a unit of the last decimal that the point's entries show, or float32's error."""
    places = next((n for n in range(16) if np.array_equal(point.round(n), point)), 16)
    half_unit = 0.5001 * 10.0**-places
    decimal = np.where(half_unit <= _COARSEST * np.asarray(ranges), half_unit, 0.0)
    single = np.minimum(SINGLE * np.maximum(abs(point), ranges), _COARSEST * ranges)
    return np.maximum(decimal, single)


def available_bytes() -> int:
    """Return the least of what the machine, a `ulimit -v` and a container leave."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(AttributeError):  # not every system has such limits
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - process.memory_info().vms)
    for name in _CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # there is no such limit, or it is "max"
            limits.append(int(Path(name).read_text()) - process.memory_info().rss)
    return max(min(limits), 0)


def require_extra(name: str) -> None:
    if importlib.util.find_spec(name) is None:
        raise ModuleNotFoundError(f"this needs {name}: pip install 'banditfw[{name}]'", name=name)
