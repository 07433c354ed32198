"""All that is wrong with a table, for one message."""

from collections.abc import Iterable

from banditfw._core.messages import listing

_MAX_SHOWN = 20
_MAX_ALIKE = 4  # rows with one problem that are each given in full


class Problems:
    """Each problem's text, with the numbers of the rows that have it."""

    def __init__(self) -> None:
        self._rows: dict[str, set[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, problem: str, row_numbers: Iterable[int]) -> None:
        if numbers := set(row_numbers):
            self._rows.setdefault(problem, set()).update(numbers)

    def has(self, row_number: int) -> bool:
        return any(row_number in numbers for numbers in self._rows.values())

    def row_numbers(self) -> list[int]:
        return [number for numbers in self._rows.values() for number in numbers]

    def __str__(self) -> str:
        parts = []
        for problem, numbers in self._rows.items():
            first, *others = sorted(numbers)
            if len(numbers) > _MAX_ALIKE:
                parts.append((first, f"{problem} (also in rows {listing(map(str, others), 12)})"))
            else:
                parts += [(number, problem) for number in numbers]
        parts.sort(key=lambda part: part[0])
        shown = [f"row {number}: {problem}" for number, problem in parts[:_MAX_SHOWN]]
        if rest := [str(number) for number, _ in parts[_MAX_SHOWN:]]:
            shown.append(f"and there are more problems in rows {listing(dict.fromkeys(rest), 12)}")
        return "; ".join(shown)
