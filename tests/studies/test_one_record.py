"""Whatever is done in whatever order, an `Optimizer` and a `Study` hold the same, and all of it."""

import math
import tempfile
from pathlib import Path

import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import banditfw as bfw
from banditfw import Choice, Range

VALUES = st.sampled_from([-3.5, 0.0, 1.0, 2.25, 7.0, math.nan])
DATES = st.sampled_from([None, None, "2026-03-02", "2026-03-09"])
PICK = st.integers(0, 99)
VARIABLES = st.fixed_dictionaries(
    {"a": st.sampled_from([Range(0, 10), Range(2, 20, step=1), Range(-5, 5)])},
    optional={
        "b": st.sampled_from([Range(0, 1), Range(0.5, 3, step=0.5)]),
        "kind": st.lists(st.sampled_from("xyz"), min_size=1, unique=True).map(Choice),
    },
)
AMENDMENTS = st.fixed_dictionaries(
    {},
    optional={
        "domain": VARIABLES,
        "budget": st.integers(1, 40),
        "constraints": st.sampled_from([[], ["a >= 3"], ["a >= 12"], ["a + b <= 4"]]),
        "maximize": st.booleans(),
        "x0": st.just({"a": 4}),
    },
)


class Twins(RuleBasedStateMachine):
    """`known` is an account of each ticket that owes nothing to the library's own records."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.variables = Path(self.folder.name), {"a": Range(0, 10), "b": Range(0, 1)}
        space, self.known, self.trials = bfw.Space(self.variables), {}, {}
        self.optimizer = bfw.Optimizer(space, budget=14, seed=1)
        self.study = bfw.Study.optimize(self.path / "study", space, budget=14, seed=1)

    def teardown(self):
        self.folder.cleanup()

    def having(self, *statuses):
        return [id for id, row in self.known.items() if row["status"] in statuses]

    def pick(self, place, *statuses):
        ids = self.having(*statuses)
        return ids[place % len(ids)]

    def record(self, id, value, date):
        self.known[id] |= {"status": "failed" if math.isnan(value) else "told", "value": value}
        self.known[id] |= {"date": pd.Timestamp(date)} if date else {}
        return "failed" if math.isnan(value) else value

    @rule(n=st.integers(1, 4))
    def ask(self, n):
        trials, sheet = self.optimizer.ask_many(n), self.study.ask(n)
        assert sheet["ticket"].tolist() == [trial.id for trial in trials]
        for place, trial in enumerate(trials):
            assert bfw.Space(self.variables).contains(trial.x)
            self.trials[trial.id] = trial, sheet.iloc[[place]]
            self.known[trial.id] = {**trial.x, "status": "pending"}

    @precondition(lambda self: self.having("pending"))
    @rule(place=PICK, value=VALUES, date=DATES)
    def tell(self, place, value, date):
        """With the trial and the sheet as they were asked, whatever was amended since."""
        id = self.pick(place, "pending")
        trial, sheet = self.trials[id]
        self.optimizer.tell(trial, value, date=date)
        assert self.study.tell(sheet.assign(value=self.record(id, value, date)), date=date).new == 1

    @precondition(lambda self: self.having("told", "failed"))
    @rule(place=PICK, value=VALUES, date=DATES)
    def correct(self, place, value, date):
        id = self.pick(place, "told", "failed")
        self.optimizer.correct(id, value, date=date)
        sheet = pd.DataFrame({"ticket": [id], "value": [self.record(id, value, date)]})
        self.study.tell(sheet, correct=True, date=date)

    @precondition(lambda self: self.having("pending"))
    @rule(place=PICK)
    def discard(self, place):
        id = self.pick(place, "pending")
        self.optimizer.discard(self.trials[id][0])
        self.study.discard(id)
        self.known[id]["status"] = "discarded"

    @rule(value=VALUES, date=DATES)
    def add(self, value, date):
        id = len(self.known) + 1
        setting = {
            name: getattr(x, "options", [id + 0.125])[0] for name, x in self.variables.items()
        }
        self.optimizer.add([setting], [value], batch=date)
        self.known[id] = dict(setting)
        self.study.tell(
            pd.DataFrame([setting | {"value": self.record(id, value, date)}]), date=date
        )

    @rule(changes=AMENDMENTS, fills=st.booleans())
    def amend(self, changes, fills):
        variables = changes.get("domain", self.variables)
        coming = {name: x for name, x in variables.items() if name not in self.variables}
        fill = {name: getattr(x, "options", [0])[0] for name, x in coming.items() if fills}
        answers = []
        for twin in (self.optimizer, self.study):
            try:
                answers.append(twin.amend(**changes, fill=fill))
            except ValueError as refusal:
                answers.append(str(refusal))
        assert answers[0] == answers[1]
        if isinstance(answers[0], list):
            self.variables = variables
            self.known = {id: fill | row for id, row in self.known.items()}

    @rule()
    def save_and_load(self):
        bfw.save(self.optimizer, self.path / "checkpoint")
        self.optimizer = bfw.load(self.path / "checkpoint")
        self.study = bfw.Study.open(self.path / "study")

    @invariant()
    def nothing_is_lost(self):
        history = self.optimizer.history().set_index("ticket")
        assert history.index.tolist() == list(self.known)
        for id, row in self.known.items():
            for name, cell in row.items():
                assert history.loc[id, name] == cell or pd.isna([history.loc[id, name], cell]).all()
        assert [trial.id for trial in self.optimizer.pending] == self.having("pending")
        assert self.study.pending()["ticket"].tolist() == self.having("pending")

    @invariant()
    def the_tables_are_the_same(self):
        ours, theirs = self.optimizer.history(), self.study.history()
        ours = ours[ours["status"].isin(["told", "failed"])]
        assert ours.columns.tolist() == theirs.columns.tolist()
        assert cells(ours) == cells(theirs)


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


TestTwins = Twins.TestCase
TestTwins.settings = settings(max_examples=25, stateful_step_count=25)
