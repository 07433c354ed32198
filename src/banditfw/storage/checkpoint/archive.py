"""A checkpoint is a zip file: a JSON manifest, and NumPy's plain arrays."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from banditfw._core.files import Output, holding, newer_format, writing
from banditfw._core.settings import Configured
from banditfw.sets.product_set import ProductSet
from banditfw.storage.checkpoint.migrations import migrated
from banditfw.storage.checkpoint.schema import VERSION, fields_of, to_held, to_stored
from banditfw.storage.checkpoint.tree import built, pack, public_class, public_name, unpack

FORMAT = "banditfw checkpoint"
_CHECKPOINT = Output("a checkpoint", holding(FORMAT.encode()), is_spare=lambda path: True)


@runtime_checkable
class Resumable(Protocol):
    """Built again from its settings, and then given its state. `schema` names what is stored."""

    @property
    def _settings(self) -> dict[str, Any]: ...
    def _snapshot(self) -> dict[str, Any]: ...
    def _resume(self, state: dict[str, Any]) -> None: ...


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write an object, with its open tickets, to a file that every later release can load.

    An earlier checkpoint is replaced whole or not at all, and any other file is refused. A
    checkpoint holds no pickle and none of your functions.

    Args:
        obj: A learner, an `Optimizer`, an allocator, a `SplitTest`, a sampler or a
            `MatrixCompleter`. Its labels and ids must be strings or integers.
        path: The file.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> query = learner.ask()
        >>> bfw.save(learner, "learner.bfw")
        >>> bfw.load("learner.bfw").pending == [query]
        True
    """
    if isinstance(obj, type) or not isinstance(obj, Resumable):
        raise TypeError(f"save takes something that learns, not a {type(obj).__name__}")
    given = obj._settings
    left_out = {name: type(x).__name__ for name, x in given.items() if _holds_function(x)}
    settings = {name: x for name, x in given.items() if name not in left_out}
    name = public_name(type(obj))
    arrays: list[np.ndarray] = []
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "class": name,
        "left_out": left_out,
        "settings": pack(settings, arrays),
        "state": pack(to_stored(fields_of(name), obj._snapshot()), arrays),
        "n_arrays": len(arrays),
    }
    with writing(Path(path), _CHECKPOINT) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, domain: Any = None, objective: Any = None) -> Any:
    """Read what `save` wrote. The object carries on as if it had never stopped.

    Args:
        path: The file.
        domain: The same `OracleSet`, set of your own class, or `ProductSet` with one of those,
            again, if the object had one.
        objective: The same `Separable` or `Custom` objective again, if it had one.

    Raises:
        ValueError: The file is cut off, damaged or from a newer release, or a part is missing.

    Examples:
        >>> cube = bfw.OracleSet(lambda direction: direction < 0, 3)
        >>> bfw.save(bfw.Optimizer(cube), "search.bfw")
        >>> bfw.load("search.bfw", domain=cube).done
        False
    """
    manifest, arrays = _read(Path(path))
    given = {k: x for k, x in {"domain": domain, "objective": objective}.items() if x is not None}
    try:
        name = manifest["class"]
        settings, state = (unpack(manifest[part], arrays) for part in ("settings", "state"))
        settings, state = migrated(name, manifest["version"], settings, state)
        settings = built(settings)
        _check_parts(given, settings, manifest["left_out"])
        if "domain" in given and "centre and ranges" in state:
            given["domain"] = given["domain"]._as_saved(state["centre and ranges"])
        obj = public_class(name)(**settings | given)
        obj._resume(to_held(fields_of(name), state))
    except KeyError as error:
        raise ValueError(f"{path} cannot be loaded: it lacks {error}") from error
    except ValueError as error:
        raise ValueError(f"{path} cannot be loaded: {error}") from error
    return obj


def _check_parts(given: dict[str, Any], settings: dict[str, Any], left_out: dict[str, str]) -> None:
    for name, kind in left_out.items():
        if name not in given:
            raise ValueError(f"its {kind} held a function of yours, so pass {name}=")
    for name, part in given.items():
        if name not in left_out and name not in settings:
            raise ValueError(f"it has no {name}")
        saved = left_out.get(name) or type(settings[name]).__name__
        if saved != type(part).__name__:
            raise ValueError(f"its {name} was a {saved}, not a {type(part).__name__}")


def _holds_function(part: Any) -> bool:
    if not isinstance(part, Configured):
        return False
    parts = part._parts if isinstance(part, ProductSet) else ()
    return any(map(callable, part._settings.values())) or any(map(_holds_function, parts))


def _read(path: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
            manifest = json.loads(archive.read("manifest.json"))
            version = manifest["version"] if manifest["format"] == FORMAT else None
            if version is not None and version <= VERSION:
                members = (archive.open(f"{n}.npy") for n in range(manifest["n_arrays"]))
                return manifest, [np.load(member, allow_pickle=False) for member in members]
        except (zipfile.BadZipFile, KeyError, ValueError, OSError, EOFError, RuntimeError):
            version = None
    if version is None:
        raise ValueError(f"{path} is cut off or damaged, or is not a banditfw checkpoint")
    raise newer_format(path, version, VERSION)
