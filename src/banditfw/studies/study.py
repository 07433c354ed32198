"""A study from Python. The commands are calls of this class."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TextIO, cast

from banditfw._core import checks
from banditfw._core.files import Output, holding, refuse_overwrite, writing
from banditfw._core.messages import keyword
from banditfw._core.settings import require_fields, takes_fields_of
from banditfw._core.types import Seed
from banditfw.reports.summary import Findings
from banditfw.search.problem.options import Options
from banditfw.storage.study.database import transaction
from banditfw.storage.study.schema import read_setup
from banditfw.studies.questions import Design, Question, make_question, make_round
from banditfw.studies.records import Records, Rows, records_of
from banditfw.tables.options import read_options, take_read_options
from banditfw.tables.write import drafting, has_columns

if TYPE_CHECKING:
    import pandas as pd

    from banditfw.search.decisions.headroom import Headroom
    from banditfw.studies.open_study import OpenStudy
    from banditfw.studies.searches.search import SearchStudy
    from banditfw.studies.sheet import Intent

# Each method imports what it needs: `pending` should not wait for SciPy or pandas.

File = str | os.PathLike[str]
Names = str | Sequence[str]
MAX_WAVE = 1_000_000
_REPORT = Output("a report", holding(b"banditfw", within=10**7))
_PREDICTIONS = Output("a table of predictions", lambda path: has_columns(path, "remark"))


class Told(NamedTuple):
    """How many results a sheet brought, and how many tickets are still open."""

    new: int
    added: int
    corrected: int
    repeated: int
    pending: int


class Study:
    """An optimisation, a sample or a split test in one file, with DataFrames in and out.

    Start one with `optimize`, `sample` or `split`, or `open` one. Each call is one transaction, so
    the commands and other processes may use the file at any time. Wherever a DataFrame goes in,
    so may the path of a file. The keywords `decimal`, `percent`, `day_first`, `tab`, `header`,
    `encoding`, `keep_totals` and `match_case` settle what a table leaves unclear. `columns` maps
    its headings to the study's names, as in `{"Gloss (GU)": "value"}`.

    Examples:
        >>> space = bfw.Space({"sugar": bfw.Range(0, 50, step=5)})
        >>> study = bfw.Study.optimize("cake.study", space, maximize=True, seed=0)
        >>> for _ in range(3):
        ...     sheet = study.ask(4)
        ...     _ = study.tell(sheet.assign(value=9 - (sheet["sugar"] - 30) ** 2 / 100))
        >>> bfw.Study.open("cake.study").report()["recommended"]
        {'sugar': 30}
    """

    def __init__(self, path: File) -> None:
        self._path = Path(path)
        self._folder = Path.cwd()
        with self._records():
            pass

    @classmethod
    def open(cls, path: File) -> Self:
        """Open a study that Python or the shell has made."""
        return cls(path)

    @classmethod
    @takes_fields_of(Options, read_options)
    def optimize(
        cls,
        path: File,
        space: Any,
        *,
        seed: Seed = None,
        data: Any = None,
        constraints: Names = (),
        candidates: Any = None,
        descriptors: Any = None,
        date: Any = None,
        fill: Any = None,
        **options: Any,
    ) -> Self:
        """Start looking for the best setting.

        Args:
            path: The new file.
            space: A `Space`, or a table of variables as `banditfw new optimize` reads it.
            seed: What `numpy.random.default_rng` takes.
            data: Past results, with a column for each variable and each outcome.
            constraints: With a table of variables, as for `Space`.
            candidates: With a table of variables, the only settings to try. Sheets show its further
                columns, such as each row's name.
            descriptors: With a table of variables, a table for each of some choices, such as
                `{"ligand": "ligands.csv"}`. A choice that lists no options has all of its rows.
            date: The column with the dates of `data`; by default its one column of dates.
            fill: What a variable was in the rows of `data` that lack it, such as `{"wax": 0}`.
            **options: Those of `Optimizer`, such as `budget` and `goals`. Sheets have a column
                for each outcome that is measured.
        """
        from banditfw.studies.searches.start import start_search

        reading = take_read_options(options)
        options |= {"constraints": constraints, "candidates": candidates, "fill": fill}
        options |= {"data": data, "date": date, "descriptors": descriptors}
        start_search(Path(path), space, reading, seed=seed, **options)
        return cls(path)

    @classmethod
    @takes_fields_of(Design, read_options)
    def sample(cls, path: File, frame: Any, *, seed: Seed = None, **design: Any) -> Self:
        """Start a sample or an audit.

        Args:
            path: The new file.
            frame: A row for each unit of the population.
            seed: What `numpy.random.default_rng` takes.
            **design: `id` is the column, or the level of the index, that names the units;
                without it they are numbered from 1, under `row`. `strata`, `predict`, `size`,
                `budget` and `bounds` are as for `StratifiedSampler.from_frame`. `stratify_by` is a
                measure of size to cut into `n_strata`. `outcomes` are the columns to fill in, in
                place of `value`. `data` is a table of ids and results that you have already, and
                `random` is as for `StratifiedSampler.add`. `audit` is the column of book values.
                Its `tolerable` and `expected` misstatement, as amounts or as texts such as "2%",
                choose the budget, and with `outcomes="audited"` sheets ask for audited amounts.
        """
        from banditfw.studies.samples.start import start_sample

        reading = take_read_options(design)
        start_sample(Path(path), frame, reading, seed=seed, **design)
        return cls(path)

    @classmethod
    def split(
        cls,
        path: File,
        arms: Iterable[Any],
        *,
        visitors: int | None = None,
        lower: Any = None,
        upper: Any = None,
        maximize: bool = True,
        seed: Seed = None,
    ) -> Self:
        """Start a split test, with the arguments of `SplitTest`. Its labels become texts.

        A ticket is a wave, and its sheet has a row for each arm.
        """
        from banditfw.studies.splits.start import start_split

        options = {"visitors": visitors, "lower": lower, "upper": upper, "maximize": maximize}
        start_split(Path(path), arms, seed=seed, **options)
        return cls(path)

    def ask(
        self,
        n: int = 1,
        *,
        show: Names = (),
        where: Names = (),
        total: float | None = None,
        max_change: str | float | None = None,
        context: Any = None,
        confirm: bool = False,
        weights: Any = None,
        out: File | TextIO | None = None,
    ) -> "pd.DataFrame":
        """Open up to n tickets, and return their sheet, with empty columns for the results.

        Args:
            n: How many.
            show: Columns of a sample's frame to put on the sheet.
            where: Constraints for these trials alone.
            total: Another total for them.
            max_change: Keep each number within this share of its value in the latest run.
            context: Their context, such as `{"humidity": 40}`; by default the latest.
            confirm: Pair the recommendation with the current setting, as `Optimizer.ask_many` does.
            weights: Those of the goals, for the recommendation that is to be confirmed.
            out: Write the sheet there too: to a .csv, .tsv or .xlsx file, or to a stream.
        """
        if (n := checks.count("n", n, least=0)) > MAX_WAVE:
            raise ValueError(f"a wave has up to {MAX_WAVE:,} tickets, not {n:,}")
        round = make_round(where, total, max_change, context, weights)._replace(
            confirm=bool(confirm)
        )
        sheet = None
        try:
            with self._drafting(out, "a sheet") as write:
                with self._opened(writing=True) as study:
                    study.show(checks.names("show", show))
                    first = study.next_id
                    study.open_tickets(n, round)
                    write(study.marked(rows := study.sheet(first)))
                    drafted = _blank_sheet(rows, study)
                sheet = drafted
        except OSError as error:
            if sheet is None or isinstance(error, BrokenPipeError):
                raise
            advice = "The tickets are open: close the file or choose another, and call pending"
            raise OSError(error.errno, f"{error.strerror}. {advice}", error.filename) from None
        return sheet

    def pending(self, *, show: Names = (), out: File | TextIO | None = None) -> "pd.DataFrame":
        """Return the sheet of the open tickets."""
        return _blank_sheet(*self._pending(show, out))

    @takes_fields_of(read_options)
    def tell(
        self,
        sheet: Any,
        *,
        correct: bool = False,
        as_made: bool = False,
        new_runs: bool = False,
        date: Any = None,
        ticket: int | None = None,
        **reading: Any,
    ) -> Told:
        """Enter a sheet's results, all of them or none. An empty cell or NaN stays pending.

        Write "missing" for non-response in a sample, and "failed" for a failed trial.

        Args:
            sheet: What `ask` gave, filled in. In an optimisation, a row without a ticket adds a
                result that was never asked for. A split test also takes a log, with an `arm` and
                a `value` for each visitor.
            correct: Replace told values. The old ones stay among the entries.
            as_made: Take the sheet's settings, or shares, as what was really run.
            new_runs: Take rows without a ticket for new runs, though they equal earlier ones.
            date: When the trials were run, or the column that says so; by default `date`.
            ticket: In a split test, the wave of rows that name none.

        Returns:
            The numbers of results that were `new`, `added`, `corrected` and `repeated`, and of
            tickets that are still `pending`. One that was given what it lacked counts as corrected.
        """
        from banditfw.studies.sheet import Intent

        intent = Intent(correct, as_made, new_runs, ticket=ticket)
        return self._tell(sheet, intent, date, reading)[0]

    def _tell(
        self, given: Any, intent: "Intent", date: Any, reading: dict[str, Any]
    ) -> tuple[Told, int]:
        """Also return the number of rows that brought only a note, which the command prints."""
        from banditfw.studies.sheet import Sheet

        require_fields(reading, read_options)
        with self._records() as records:
            results, setup, options = records.results, records.setup, read_options(**reading)
        if setup["kind"] == "split":
            from banditfw.studies.splits.log import WaveSheet

            sheet: Sheet = WaveSheet(given, options, setup["arms"], date)
        elif intent.ticket is None:
            sheet = Sheet(given, options, date=date, results=results)
        else:
            raise ValueError(f"{keyword('ticket')} is for a split test")
        with self._opened(writing=True) as study:
            new, revised, added, n_repeated, noted, _ = study.tell(sheet, intent)
            return Told(len(new), len(added), len(revised), n_repeated, study.n_pending), len(noted)

    def amend(self, **changes: Any) -> list[str]:
        """Change the study, and return what changed. Every result and every open ticket stays.

        Args:
            **changes: The keywords of `Optimizer.amend`, such as `domain`, `budget`, `limits` and
                `fill`. `domain` may also be a table of all the variables, which keeps the
                constraints, and is read with keywords such as `decimal`. `descriptors` is as for
                `optimize`. A sample takes `budget` alone, and a split test the keywords of
                `SplitTest.amend`.
        """
        reading = take_read_options(changes)
        with self._opened(writing=True) as study:
            return study.amend(changes, reading)

    def discard(self, ids: int | Iterable[int], *, undo: bool = False) -> int:
        """Give up tickets that were never tried, and return their number. They use up no budget.

        With `undo`, open them again, unless other tickets have taken their place.
        """
        given = getattr(ids, "ticket", ids)
        listed = given if isinstance(given, Iterable) else [given]
        numbers = [x if type(x) is int else checks.count("each ticket", x) for x in listed]
        with self._opened(writing=True) as study:
            return study.discard(numbers, undo=undo)

    def history(self, *, entries: bool = False, out: File | TextIO | None = None) -> "pd.DataFrame":
        """Return every result; for a sample, with the number of units that it stands for.

        With `entries`, return all that was ever entered as it was typed, with the sheets' notes,
        and every amendment.
        """
        from banditfw.tables.frames import typed_frame

        kind = "a list of entries" if entries else "an export"
        with self._drafting(out, kind) as write, self._opened() as study:
            if entries:
                rows = study.entries()
                frame = typed_frame(rows, {}).astype({"ticket": "Int64", "value": float})
            else:
                rows, frame = study.export()
            write(rows)
            return frame

    @takes_fields_of(Question)
    def report(self, **question: Any) -> dict[str, Any]:
        """Return what `banditfw report --json` prints.

        Args:
            **question: `level` is that of the intervals. A search takes `where`, `total`,
                `max_change`, `context` and `weights`, as in `ask`, and the `outcome` of the goal
                that its `gain` is to be of. A sample takes `outcome`, `difference`, `ratio`,
                `quantile`, `adjust` and `anytime` as `StratifiedSampler.estimate` does, a column
                to go `by`, and `bounds` for the outcomes that are asked about. `rank=True` ranks
                its outcomes, the least first with `maximize=False`, and `classifier` scores a
                column of verdicts. `decimal` settles how a column to adjust for is read. An audit
                takes the `tolerable` misstatement, as an amount or as a text such as "2%". A split
                test takes `relative`, as `SplitTest.estimate` does.
        """
        return self._findings(question).as_json()

    def _findings(self, question: dict[str, Any]) -> Findings:
        with self._opened() as study:
            return study.findings(make_question(question))

    def effects(self, *, outcome: str | None = None, level: float = 0.95) -> "pd.DataFrame":
        """Return which variables of a search matter, as `Optimizer.effects` does."""
        with self._search("effects") as study:
            return study.effects(outcome, checks.probability("level", level))

    def headroom(self, *, outcome: str | None = None, level: float = 0.95) -> "Headroom":
        """Return how much a search may still gain, as `Optimizer.headroom` does."""
        with self._search("headroom") as study:
            return study.headroom(outcome, checks.probability("level", level))

    @takes_fields_of(read_options)
    def predict(
        self, sheet: Any, *, level: float = 0.95, out: File | TextIO | None = None, **reading: Any
    ) -> "pd.DataFrame":
        """Return a search's outcomes at up to 5,000 settings, and their gains over the current one.

        Args:
            sheet: A column for each variable. A context that it lacks is the latest.
            level: The probability of the intervals, which are for the true values.
            out: Write the table there too, as `ask` does.

        Returns:
            The sheet, and each outcome with its interval, as in `gloss`, `gloss low` and `gloss
            high`. `gain`, or for several goals `gloss gain`, has an interval too. `remark` names a
            rule or a limit that the row breaks.
        """
        from banditfw.tables.frames import typed_frame

        require_fields(reading, read_options)
        level = checks.probability(keyword("level"), level)
        if isinstance(out, str | os.PathLike):
            refuse_overwrite(out := Path(out), self._file)
            if isinstance(sheet, str | os.PathLike):
                refuse_overwrite(out, Path(sheet))
        with drafting(out, _PREDICTIONS) as write, self._search("predict") as study:
            write(rows := study.predictions(sheet, read_options(**reading), level))
        return typed_frame(rows, {})

    @takes_fields_of(Question)
    def write_report(self, path: File, *, half_width: float | None = None, **question: Any) -> None:
        """Write the report as one HTML file, which needs no network and prints well.

        Args:
            path: The file, ending in .html.
            half_width: For a sample, a precision for which to estimate the draws still needed.
            **question: The keywords of `report`.
        """
        self._write_report(path, half_width, question)

    def _write_report(
        self, path: File, half_width: float | None, question: dict[str, Any]
    ) -> Findings:
        from banditfw.reports.page import render

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"{path} must end in .html")
        refuse_overwrite(Path(path), self._file)
        asked = make_question(question)
        with writing(Path(path), _REPORT) as draft, self._opened(copy=True) as study:
            found = study.findings(asked)
            if half_width is not None and found.template != "sample":
                raise ValueError(f"{keyword('half_width')} is for a sample that is no audit")
            page = render(self._path.name, found, study.details(found, asked, half_width))
            draft.write_text(page, encoding="utf-8", errors="replace")
        return found

    def __repr__(self) -> str:
        return f"Study.open({str(self._path)!r})"

    def _repr_html_(self) -> str:
        return self._findings({}).summary().as_html(self._path.name)

    @property
    def _file(self) -> Path:
        """As it was given, for messages, unless the working folder has changed."""
        return self._path if Path.cwd() == self._folder else self._folder / self._path

    @contextmanager
    def _records(self) -> Iterator[Records]:
        with transaction(self._file, writing=False) as db:
            yield records_of(db, read_setup(db))

    @contextmanager
    def _opened(self, *, writing: bool = False, copy: bool = False) -> Iterator["OpenStudy"]:
        with transaction(self._file, writing=writing, copy=copy) as db:
            yield _open_study(db, read_setup(db))

    @contextmanager
    def _search(self, what: str) -> Iterator["SearchStudy"]:
        with self._opened() as study:
            if study.setup["kind"] != "optimize":
                raise ValueError(f"{what} is for an optimisation, which this study is not")
            yield cast("SearchStudy", study)

    def _pending(self, show: Names, out: File | TextIO | None) -> tuple[Rows, Records]:
        with self._drafting(out, "a sheet") as write, self._records() as records:
            records.show(checks.names("show", show))
            write(records.marked(rows := records.sheet()))
            return rows, records

    def _drafting(self, out: File | TextIO | None, kind: str) -> Any:
        """Return a context for writing a sheet, which appears only once the study is committed."""
        if isinstance(out, str | os.PathLike):
            refuse_overwrite(out := Path(out), self._file)
        return drafting(out, Output(kind, self._is_sheet, self._is_fully_stored))

    def _is_sheet(self, path: Path) -> bool:
        from banditfw.studies.overwriting import is_sheet

        with self._records() as records:
            return is_sheet(path, records)

    def _is_fully_stored(self, path: Path) -> bool:
        from banditfw.studies.overwriting import is_fully_stored

        with self._opened() as study:
            return is_fully_stored(path, study)


def _blank_sheet(rows: Rows, records: Records) -> "pd.DataFrame":
    """Return a sheet as a DataFrame, whose result columns take numbers and words alike."""
    from banditfw.tables.frames import typed_frame

    frame = typed_frame(rows, records.types).astype({"ticket": "int64"})
    return frame.assign(**dict.fromkeys(records.results, None))


def _open_study(db: sqlite3.Connection, setup: dict[str, Any]) -> "OpenStudy":
    """Import only the kind that is needed, since SciPy loads slower than most commands run."""
    if setup["kind"] == "optimize":
        from banditfw.studies.searches.search import SearchStudy

        return SearchStudy(db, setup)
    if setup["kind"] == "split":
        from banditfw.studies.splits.split import SplitStudy

        return SplitStudy(db, setup)
    if setup["audit"]:
        from banditfw.studies.samples.audit import AuditStudy

        return AuditStudy(db, setup)
    from banditfw.studies.samples.sample import SampleStudy

    return SampleStudy(db, setup)
