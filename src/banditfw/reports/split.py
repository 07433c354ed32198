"""What a split test has found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from banditfw._core.messages import counted, figure, keyword, listing, quoted
from banditfw.bandits.splits.mismatch import look_like_running_totals
from banditfw.bandits.splits.split_test import SplitTest
from banditfw.reports.summary import DIGITS, Findings, Listing, Summary

RUNNING_TOTALS = (
    "every figure has grown from each wave to the next: if they are running totals, visitors count "
    "many times and the results are wrong, so correct each wave to its own figures"
)
_FARTHEST = 20  # a forecast of more than so many times the visitors so far rests on noise


@dataclass(frozen=True)
class ArmAnswer:
    arm: str
    visitors: int
    lift: float
    low: float
    high: float
    could_be_best: bool
    retired: bool
    next_share: float


@dataclass(frozen=True)
class WaveRow:
    """An arm in a told wave."""

    ticket: int
    days: list[str]
    arm: str
    share: float
    visitors: int
    mean: float


@dataclass(frozen=True, kw_only=True)
class SplitFindings(Findings):
    template = "split"

    winner: str | None
    mismatch: str | None
    visitors: int
    planned: int | None
    visitors_needed: float
    maximize: bool
    relative: bool
    conversions: bool  # whether every value was 0 or 1
    arms: list[ArmAnswer]
    waves: list[WaveRow]
    warnings: list[str]

    def summary(self) -> Summary:
        """It has no status, so that it opens with the decision."""
        planned = f" of the planned {self.planned:,}" if self.planned else ""
        waves = (
            f"{counted(self.told, 'wave is', 'waves are')} told, with {self.visitors:,} visitors"
        )
        measure = "as a share of" if self.relative else "less"
        notes = [
            f"{waves}{planned}; {self.pending} open.",
            f"A lift is an arm's {'gain' if self.relative else 'mean'} {measure} the control's "
            f"mean, within the same waves. {'Higher' if self.maximize else 'Lower'} is better. The "
            "intervals hold together, however often you look.",
        ]
        if self.winner and self.winner != self.arms[0].arm and not self.arms[0].next_share:
            floor = keyword("lower", {self.arms[0].arm: 0.1})
            notes.append(
                "A winner's lift tends to be overstated, since a test is decided when it looks "
                f"large. To go on measuring it, amend the study with {floor}."
            )
        tables = [self._lifts(), *self._amendments()]
        return Summary("", self._decision(), tables, notes, self.warnings)

    def shown(self, lift: float) -> str:
        if math.isnan(lift):
            return "unknown"
        if math.isinf(lift):
            return "no limit"
        size = f"{100 * lift + 0.0:+,.{1 if abs(lift) >= 0.01 else 2}f}%"
        return size if self.relative else "+" * (lift > 0) + figure(lift, digits=DIGITS)

    def _interval(self, arm: ArmAnswer) -> str:
        low, high = map(self.shown, (arm.low, arm.high))
        if math.isinf(arm.low):
            return "not known yet" if math.isinf(arm.high) else f"up to {high}"
        return f"{low} or more" if math.isinf(arm.high) else f"{low} to {high}"

    def _decision(self) -> list[str]:
        control = quoted(self.arms[0].arm)
        if self.mismatch:
            flags = f"{keyword('correct', True)} and {keyword('as_made', True)}"
            return [
                f"The assignment looks broken, so no winner is named: {self.mismatch}.",
                "Visitors may have been lost from one arm, the shares may have changed within a "
                "wave, or the table may hold running totals. "
                f"If other shares were used, put them in an export and tell it with {flags}. "
                "To leave a wave out, correct it to 0 visitors.",
            ]
        if self.winner == self.arms[0].arm:
            return [f"The control, {control}, is the winner: every variant is worse."]
        for arm in self.arms:
            if arm.arm == self.winner:
                lift = f", with a lift of {self.shown(arm.lift)} over {control}"
                lift += f" ({self.confidence} interval {self._interval(arm)})"
                return [f"{quoted(arm.arm)} is the winner{lift * math.isfinite(arm.lift)}."]
        return self._undecided()

    def _undecided(self) -> list[str]:
        left = [arm for arm in self.arms if arm.could_be_best]
        if not self.visitors or len(left) < 2:
            cause = "no variant is left" if self.visitors else "no visitors are told"
            return [f"There is no winner yet: {cause}."]
        is_over = self.planned is not None and self.visitors >= self.planned
        when = f"after the planned {self.planned:,} visitors" if is_over else "yet"
        names = listing(quoted(arm.arm) for arm in left)
        lead = [f"There is no winner {when}: {names} could each be the best."]
        if not self.arms[0].could_be_best:
            lead.append(f"The control, {quoted(self.arms[0].arm)}, is ruled out.")
        elif math.isfinite(most := max(x.high if self.maximize else -x.low for x in left[1:])):
            gain = self.shown(most if self.maximize else -most)
            advice = "If that is too little to matter, stop."
            lead.append(f"Of those, no variant has a lift better than {gain}. {advice}")
        if unseen := [quoted(arm.arm) for arm in left if not arm.visitors]:
            return [*lead, f"There are no results yet for {listing(unseen)}."]
        if self.visitors_needed > _FARTHEST * self.visitors:
            return [*lead, "The gaps seen so far are too small to say when a decision may come."]
        needed = f"{float(f'{max(self.visitors_needed, 10):.2g}'):,.0f}"
        return [*lead, f"If the gaps seen are real, a decision takes about {needed} more visitors."]

    def _lifts(self) -> Listing:
        rows = []
        for arm in self.arms:
            verdict = "could be best" if arm.could_be_best else "ruled out"
            verdict = "retired" if arm.retired else "winner" if arm.arm == self.winner else verdict
            lift = [self.shown(arm.lift), self._interval(arm)]
            if arm is self.arms[0]:
                lift = ["control", ""]
            elif self.mismatch:
                lift = ["withheld", ""]
            rows.append([arm.arm, f"{arm.visitors:,}", *lift, verdict, f"{arm.next_share:.1%}"])
        header = ["arm", "visitors", "lift", f"{self.confidence} interval", "verdict", "next share"]
        return Listing("Lifts", header, rows)


def split_findings(
    test: SplitTest,
    days: Mapping[int, list[str]],
    level: float,
    relative: bool | None,
    common: dict[str, Any],
) -> SplitFindings:
    """By default lifts are relative, unless some wave's mean was negative."""
    history, standing, labels = test.history(), test._standing_at(level), test._arms.labels
    if relative is None:
        relative = not (history["mean"] < 0).any()
    columns = test._estimates(level, relative).to_dict("records")
    rest = zip(labels, columns, test._arms.is_active, test._next_shares().tolist(), strict=True)
    arms = [
        ArmAnswer(str(x), **own, retired=not on, next_share=share) for x, own, on, share in rest
    ]
    waves = [WaveRow(id, days[id], *figures) for id, *figures, _ in history.itertuples(index=False)]
    return SplitFindings(
        kind="split",
        level=level,
        winner=None if standing.winner is None else str(labels[standing.winner]),
        mismatch=test.mismatch,
        visitors=sum(arm.visitors for arm in arms),
        planned=test._visitors,
        visitors_needed=test._needed_by(standing),
        maximize=test._sign > 0,
        relative=relative,
        conversions=test._has_only_conversions,
        arms=arms,
        waves=waves,
        warnings=[RUNNING_TOTALS] * look_like_running_totals(test._cells),
        **common,
    )
