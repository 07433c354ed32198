"""Start a split test, and read the arms and bounds that its user gives."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from banditfw._core.messages import counted, listing, quoted
from banditfw.bandits.splits.arms import Arms, read_labels
from banditfw.bandits.splits.split_test import SplitTest
from banditfw.storage.study.database import creating
from banditfw.studies.records import new_mark
from banditfw.tables.labels import label_key


def start_split(path: Path, arms: Any, **options: Any) -> list[str]:
    """Return sentences that say what was made."""
    bounds = {name: by_text(options.pop(name, None)) for name in ("lower", "upper")}
    test = SplitTest(as_texts(read_labels(arms)), **bounds, **options)
    setup = test._settings | stored_arms(test._arms) | {"kind": "split", "mark": new_mark(path)}
    with creating(path, setup):
        pass
    control, *variants = map(quoted, test._arms.labels)
    better = "Higher" if setup["maximize"] else "Lower"
    against = f"{counted(len(variants), 'variant')}, {listing(variants)}"
    return [f"Created {path}: the control {control} and {against}. {better} values are better."]


def stored_arms(arms: Arms) -> dict[str, Any]:
    """Return their part of the set-up, or refuse labels that a sheet cannot tell apart."""
    taken: dict[str, Any] = {}
    for label in arms.labels:
        if taken.setdefault(label_key(str(label)), label) != label:
            other = taken[label_key(str(label))]
            raise ValueError(f"a sheet cannot tell the arm {quoted(label)} from {quoted(other)}")
    return {"arms": arms.labels, "lower": arms.lower, "upper": arms.upper, "retired": arms.retired}


def as_texts(given: Any) -> list[str]:
    """A sheet has only text, so a study's labels are texts too."""
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(x).strip() for x in (given if is_many else [given]) if x is not None]


def by_text(bound: Any) -> Any:
    return (
        {str(x).strip(): share for x, share in bound.items()} if hasattr(bound, "items") else bound
    )
