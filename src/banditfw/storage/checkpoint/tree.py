"""Nested settings and state, as JSON and a list of arrays.

Every JSON object has one key, which says what it stands for.
"""

import importlib
import inspect
import reprlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from banditfw._core.low_rank import LowRank
from banditfw._core.settings import Configured

_PUBLIC = ("banditfw", "banditfw.baselines", "banditfw.objectives")


class Unbuilt(NamedTuple):
    """A stored object, whose arguments migrations may still change."""

    name: str
    settings: dict[str, Any]


def built(value: Any) -> Any:
    if isinstance(value, Unbuilt):
        return public_class(value.name)(**built(value.settings))
    if isinstance(value, tuple):
        return tuple(map(built, value))
    return {key: built(x) for key, x in value.items()} if isinstance(value, dict) else value


def public_name(cls: type) -> str:
    """Name a class as users import it, since only that name is fixed."""
    for module in map(importlib.import_module, _PUBLIC):
        if cls.__name__ in module.__all__ and getattr(module, cls.__name__) is cls:
            return f"{module.__name__}.{cls.__name__}"
    raise TypeError(f"{cls.__name__} cannot be saved: it is not one of banditfw's own classes")


def public_class(name: str) -> Any:
    module, _, member = name.rpartition(".")
    found = getattr(importlib.import_module(module), member, None) if module in _PUBLIC else None
    if not inspect.isclass(found):
        raise ValueError(f"it holds a {name}, which this release does not know")
    return found


def pack(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and _is_stack(value):  # one member of the zip, not thousands
        present, rows = [x is not None for x in value], [x for x in value if x is not None]
        return {"stack": pack([np.array(present), np.array(rows)], arrays)}
    if isinstance(value, list):
        return [pack(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": pack(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [pack(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if scipy.sparse.issparse(value):
        return {"sparse": pack([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, LowRank):
        right = None if value.right is value.left else value.right
        return {"low rank": pack([value.left, value.values, right, value.shift], arrays)}
    if isinstance(value, pd.DataFrame):
        return {"frame": pack(frame_parts(value), arrays)}
    if isinstance(value, Configured):
        return {"object": [public_name(type(value)), pack(value._settings, arrays)]}
    raise ValueError(f"{reprlib.repr(value)}, a {type(value).__name__}, cannot be saved")


def _is_stack(items: list[Any]) -> bool:
    rows = [x for x in items if x is not None]
    if len(rows) < 2 or not all(isinstance(x, np.ndarray) for x in rows):
        return False
    return len({(x.shape, x.dtype) for x in rows}) == 1


def unpack(packed: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(packed, list):
        return [unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, content),) = packed.items()
    match kind, unpack(content, arrays):
        case "tuple", items:
            return tuple(items)
        case "dict", pairs:
            return dict(pairs)
        case "array", number:
            return arrays[number]
        case "stack", [present, stacked]:
            rows = iter(stacked)
            return [next(rows) if is_present else None for is_present in present]
        case "sparse", [*parts, shape]:
            matrix = scipy.sparse.csr_array(tuple(parts), shape=shape)
            matrix.check_format()  # compiled loops trust its indices
            return matrix
        case "low rank", [left, values, right, shift]:
            return LowRank(left, values, left if right is None else right, shift=shift)
        case "frame", parts:
            return frame_from_parts(*parts)
        case "object", [name, settings]:
            return Unbuilt(name, settings)
    raise ValueError(f"it holds a {kind}, which this release does not know")


def frame_parts(frame: pd.DataFrame) -> list[Any]:
    levels = [frame.index.get_level_values(k) for k in range(frame.index.nlevels)]
    return [[_parts(level) for level in levels], [_parts(column) for _, column in frame.items()]]


def frame_from_parts(levels: list[Any], columns: list[Any]) -> pd.DataFrame:
    index = [_column(*level) for level in levels]
    names = [name for name, *_ in columns]
    frame = pd.DataFrame({k: _column(*x) for k, x in enumerate(columns)}, range(len(index[0])))
    rows = pd.MultiIndex.from_arrays(index) if len(index) > 1 else pd.Index(index[0])
    return frame.set_axis(names, axis=1).set_axis(rows)


def _parts(column: Any) -> list[Any]:
    """Return the name, the type, and the values. What is no number is stored as its text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return [column.name, None, column.to_numpy()]
    if isinstance(column.dtype, pd.CategoricalDtype):
        kinds = pd.Categorical(column)
        dtype = "ordered" if kinds.ordered else "category"
        return [column.name, dtype, (kinds.codes, _plain(kinds.categories))]
    if column.dtype == object:
        column = column.map(lambda x: x if pd.api.types.is_scalar(x) else str(x)).astype(object)
    codes, distinct = pd.factorize(column)
    return [column.name, str(column.dtype), (codes, _plain(distinct))]


def _plain(values: Any) -> list[Any]:
    return [x if isinstance(x, str | int | float) else str(x) for x in values.tolist()]


def _column(name: Any, dtype: str | None, values: Any) -> pd.Series:
    if dtype is None:
        return pd.Series(values, name=name)
    codes, distinct = values
    if dtype in ("category", "ordered"):
        return pd.Series(pd.Categorical.from_codes(codes, distinct, dtype == "ordered"), name=name)
    column = pd.Series(np.array([*distinct, None], object)[codes], name=name, dtype=object)
    return column if dtype.startswith("interval") else column.astype(dtype)
