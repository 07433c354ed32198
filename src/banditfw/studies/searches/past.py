"""The results that a search starts from."""

from typing import Any

from banditfw._core.messages import listing, misspelt, quoted, warn
from banditfw.search.problem import Problem, Retired
from banditfw.search.space.variables import Choice
from banditfw.studies.searches.choices import matching
from banditfw.studies.searches.conduct import SearchStudy
from banditfw.studies.searches.variables import drop_summaries, read_pairs
from banditfw.studies.sheet import Intent, Sheet
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.spelling import NO_VALUE


class PastResults:
    """A run with an option that is no longer on offer still says much of the other variables.

    Attributes:
        problem: The given one, with such options as retired ones.
    """

    def __init__(
        self, data: Any, reading: ReadOptions, problem: Problem, date: Any, fill: Any
    ) -> None:
        self.sheet = Sheet(data, reading, past=True, date=date, results=problem.outcomes.measured)
        drop_summaries(self.sheet, problem.recorded)
        self.problem, self._strays, retired = problem, list[str](), {}
        for name, variable in problem.recorded.items():
            if isinstance(variable, Choice) and (options := self._unlisted(name, variable)):
                retired[name] = Choice(options)
        if retired:
            given = problem.domain, problem.options, problem.entropy
            self.problem = Problem(*given, retired=Retired(retired))
        pairs = pairs_in("fill", fill, "wax=0")
        self._fill = read_pairs("fill", pairs, self.problem.recorded, reading.decimal)

    def tell(self, study: SearchStudy) -> int:
        """Return their number."""
        aside = f"{listing(self._strays)}: such rows inform the model, but that is never asked for"
        try:
            n_added = len(study.tell(self.sheet, Intent(fill=self._fill)).added)
        except ValueError as error:
            raise ValueError(f"{error}. Also, {aside}" if self._strays else str(error)) from None
        if not n_added:
            raise ValueError(f"{self.sheet.table.source} has no row with a value")
        if self._strays:
            warn(f"{self.sheet.table.source}: {aside}")
        return n_added

    def _unlisted(self, name: str, choice: Choice) -> list[str]:
        if not self.sheet.has(name):
            return []
        column, found = self.sheet.column(name), list[str]()
        for code, text in enumerate(column.texts):
            if text.casefold() in NO_VALUE or any(
                matching(text, x) for x in (choice.options, found)
            ):
                continue
            found.append(text)
            meant = misspelt(text, map(str, choice.options))
            hint = f" (did you mean {quoted(meant)}?)" if meant else ""
            row = self.sheet.table.row_numbers[(column.codes == code).argmax()]
            self._strays.append(
                f"in row {row}, {quoted(text)} is no option of {quoted(name)}{hint}"
            )
        return found
