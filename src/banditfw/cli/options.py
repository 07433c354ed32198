"""Options that several commands share."""

import functools
import inspect
import math
import re
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from banditfw.tables.spelling import parse_number


class Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class Percentages(StrEnum):
    ALL = "all"
    MARKED = "marked"


Decimal = Annotated[
    Mark | None,
    typer.Option(help="The decimal mark, for numbers such as 1,234.", case_sensitive=False),
]
_READING = {  # the flags that settle how a file is read
    "columns": Annotated[
        list[str] | None,
        typer.Option(
            "--column", help="What a heading stands for, as in 'Gloss (GU)=value'. Repeatable."
        ),
    ],
    "decimal": Decimal,
    "percent": Annotated[
        Percentages | None,
        typer.Option(help="Which numbers are percentages, where only some have the sign."),
    ],
    "day_first": Annotated[
        bool | None,
        typer.Option("--day-first/--month-first", help="How to read a date such as 03/04/2026."),
    ],
    "header": Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether the file names its columns."),
    ],
    "tab": Annotated[
        list[str] | None, typer.Option("--sheet", help="The tab to read, in a workbook.")
    ],
    "encoding": Annotated[
        str | None, typer.Option(help="The encoding of a text file, such as cp1250 or shift-jis.")
    ],
    "keep_totals": Annotated[
        bool | None, typer.Option("--keep-totals", help="Keep rows that look like sums.")
    ],
    "match_case": Annotated[
        bool | None, typer.Option("--match-case", help="Keep labels such as anna and ANNA apart.")
    ],
}


def reads_files(*, without: Sequence[str] = ()) -> Callable[[Any], Any]:
    """Give a command these flags. It gets them as `reading`, the keywords of `read_options`."""
    names = [name for name in _READING if name not in without]

    def decorate(command: Any) -> Any:
        @functools.wraps(command)
        def run(**flags: Any) -> None:
            typed = {name: flags.pop(name) for name in names}
            command(**flags, reading=given(**typed))

        *own, _ = inspect.signature(command).parameters.values()
        added = (
            inspect.Parameter(
                x, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_READING[x]
            )
            for x in names
        )
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate


Out = Annotated[
    Path | None, typer.Option(help="A .csv, .tsv or .xlsx file. Default: CSV on standard output.")
]
Level = Annotated[
    float | None, typer.Option(help="The confidence level of the intervals. Default: 0.95.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Local processes. Default: one for each core.")
]
Where = Annotated[
    list[str] | None, typer.Option(help="A constraint for this command alone. Repeatable.")
]
Total = Annotated[float | None, typer.Option(help="Another total, for this command alone.")]
MaxChange = Annotated[
    str | None,
    typer.Option(
        help="Keep each number within this share, such as 20%, of its value in the latest run, "
        "or else in the current setting."
    ),
]
Context = Annotated[
    list[str] | None,
    typer.Option(help="Such as humidity=40, for this command. Default: the latest. Repeatable."),
]
Weights = Annotated[
    list[str] | None,
    typer.Option(help="How much a goal counts, such as gloss=2. Default: 1. Repeatable."),
]
Show = Annotated[
    list[str] | None, typer.Option(help="A column of the frame to put on the sheet. Repeatable.")
]
Bounds = Annotated[
    list[str] | None,
    typer.Option(
        "--bounds",
        help="The least and the greatest possible value, as in 0,1 or exporter=0,1. Repeatable.",
    ),
]
Tolerable = Annotated[
    str | None, typer.Option(help="An audit's tolerable misstatement, such as 50000 or 2%.")
]
StudyFile = Annotated[Path, typer.Argument(help="The study's file.")]


# A search's options. None stands for the library's default, so that it is not repeated here.
Budget = Annotated[int | None, typer.Option(min=1, help="The most trials, or draws.")]
StandingTotal = Annotated[
    str | None,
    typer.Option(help="What all numbers add up to, such as 100, or some, as in 'oil + wax = 100'."),
]
Descriptors = Annotated[
    list[str] | None,
    typer.Option(help="Numbers that describe a choice's options, as in ligand=FILE. Repeatable."),
]
Constraints = Annotated[
    list[str] | None,
    typer.Option(help="Such as 'oil + wax <= 30' or 'nonzero(a, b, c) <= 2'. Repeatable."),
]
Candidates = Annotated[Path | None, typer.Option(help="A table of the only settings to try.")]
Outcomes = Annotated[
    list[str] | None,
    typer.Option(help="Further outcomes to record beside value, with commas between."),
]
Limits = Annotated[
    list[str] | None,
    typer.Option(help="On an outcome or a formula, such as 'viscosity <= 5000'. Repeatable."),
]
Goals = Annotated[
    list[str] | None,
    typer.Option(help="Such as 'maximize gloss' or 'viscosity near 2500'. Repeatable."),
]
Formulas = Annotated[
    list[str] | None,
    typer.Option(help="An outcome to work out, such as 'cost=3*resin + 9*pigment'. Repeatable."),
]
Maximize = Annotated[
    bool | None, typer.Option("--maximize/--minimize", help="Whether higher values are better.")
]
MaxStep = Annotated[
    float | None, typer.Option(help="Keep trials within this share of each range, such as 0.1.")
]
Noise = Annotated[
    str | None, typer.Option(help="noisy, exact, auto, or the standard deviation of a result.")
]
Drifting = Annotated[
    bool | None, typer.Option("--drifting/--no-drifting", help="Whether results change over time.")
]
Method = Annotated[str | None, typer.Option(help="auto, model or local.")]


# A split test's bounds on the shares.
Lower = Annotated[
    list[str] | None,
    typer.Option(help="The least share of every arm, such as 5%, or of one, as in control=20%."),
]
Upper = Annotated[
    list[str] | None, typer.Option(help="Likewise the greatest. Both are repeatable.")
]


def given(**flags: Any) -> dict[str, Any]:
    """Leave out the flags that were not typed."""
    return {name: value for name, value in flags.items() if value is not None and value != []}


def number_or_word(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return str(text).lower()


def names_in(texts: list[str] | None) -> list[str]:
    return [name for text in ",".join(texts or []).split(",") if (name := text.strip())]


def total_in(text: str | None) -> dict[str, Any]:
    """Return the keywords for a total, and for its ingredients if it names them."""
    if text is None:
        return {}
    parts, _, total = text.rpartition("=")
    names = [x.strip().strip("`") for x in re.findall(r"(?:`[^`]*`|[^+,`])+", parts.rstrip("= "))]
    try:
        return given(total=float(total), ingredients=names)
    except ValueError:
        wanted = "a number, or a sum such as 'oil + wax = 100'"
        raise ValueError(f"--total takes {wanted}, not {text!r}") from None


def shares_in(flag: str, texts: list[str] | None) -> Any:
    """Return one share, or a share for each arm that is named."""
    if not texts:
        return None
    shares = {}
    for text in texts:
        arm, _, typed = (part.strip() for part in text.rpartition("="))
        shares[arm] = parse_number(typed.replace(",", "."), ".")
        if math.isnan(shares[arm]):
            raise ValueError(f"--{flag} takes a share, as in 0.1 or control=20%, not {text!r}")
    return _for_all_or_by_name(shares, len(texts), flag, "arm")


def _for_all_or_by_name(found: dict[str, Any], n_typed: int, flag: str, noun: str) -> Any:
    """Return the one value that was typed without a name, or else the values by name."""
    if len(found) < n_typed or ("" in found and len(found) > 1):
        raise ValueError(f"where --{flag} is repeated, each must name another {noun}")
    return found.get("", found)


def formulas_in(texts: list[str] | None) -> dict[str, str] | None:
    """Split each text into a name and a formula, at its first = only."""
    formulas: dict[str, str] = {}
    for text in texts or ():
        name, _, formula = (part.strip() for part in text.partition("="))
        if not name or not formula:
            raise ValueError(
                f"--formula takes a name and its formula, as in cost=3*oil, not {text!r}"
            )
        if formulas.setdefault(name.strip("`"), formula) != formula:
            raise ValueError(f"--formula names {name!r} twice")
    return formulas or None


def bounds_in(texts: list[str] | None) -> Any:
    """Return one pair, or a pair for each outcome that is named."""
    if not texts:
        return None
    from banditfw._core import checks

    pairs = {}
    for text in texts:
        name, _, ends = text.rpartition("=")
        try:
            pairs[name.strip()] = checks.bounds([float(x) for x in ends.split(",")])
        except ValueError:
            wanted = "the least and the most, such as 0,1 or exporter=0,1"
            raise ValueError(f"--bounds takes {wanted}, not {text!r}") from None
    return _for_all_or_by_name(pairs, len(texts), "bounds", "outcome")
