"""Populations that are hard on an interval, each with a design and a question.

Only the public names are used, so that an earlier release can run the jobs that it knows.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks.guided import frames, judged, populations, questions
from benchmarks.populations import published, synthetic

KINDS = LIGHT, SKEWED, RARE, MISLEADING, NEW = (
    "Light tails, or a good guide",
    "Skewed, without one",
    "Rare differences",
    "Misleading",
    "Further questions",
)


class Job(NamedTuple):
    """`kind` says which target its width is held to. The column `answers` is a unit's chance to."""

    kind: str
    frame: pd.DataFrame
    design: dict
    question: dict
    draws: int = 300
    waves: int = 6
    raised: int | None = None  # a larger budget, set when the first is spent

    @property
    def outcomes(self):
        asked = self.question
        return list(asked.get("difference") or asked.get("ratio") or [asked.get("outcome", "y")])

    @property
    def truth(self):
        asked = self.question
        rows = self.frame[self.outcomes][asked.get("where", slice(None))].astype(float)
        if "quantile" in asked:
            return np.quantile(rows.iloc[:, 0], asked["quantile"], method="inverted_cdf")
        first, last = rows.mean().iloc[[0, -1]]
        if "score" in asked:
            flagged, found = self.frame.verdict.mean(), (self.frame.verdict * self.frame.y).mean()
            scores = {"precision": found / flagged, "recall": found / first}
            return (scores | {"F1": 2 * found / (flagged + first)})[asked["score"]]
        return first / last if "ratio" in asked else first - last * ("difference" in asked)

    def waves_of(self, rng):
        """Yield the sampler after each wave."""
        known = self.frame.drop(columns=[*self.outcomes, "answers"], errors="ignore")
        sampler = bfw.StratifiedSampler.from_frame(
            known, budget=self.draws, seed=rng, **self.design
        )
        values = self.frame[self.outcomes].to_numpy(float)
        chance = self.frame.answers.to_numpy() if "answers" in self.frame else None
        for budget in filter(None, (self.draws, self.raised)):
            if budget > self.draws:
                sampler.amend(budget=budget)
            while wave := sampler.ask_many(self.draws // self.waves):
                for draw in wave:
                    if chance is not None and rng.random() > chance[draw.unit]:
                        sampler.discard(draw, missing=True)
                    else:
                        sampler.tell(draw, dict(zip(self.outcomes, values[draw.unit], strict=True)))
                yield sampler

    def answer(self, sampler):
        """Return the estimate, and the ends of its interval."""
        if "score" in self.question:
            row = sampler.scores("verdict").loc[self.question["score"]]
            return row["mean"], row["low"], row["high"]
        found = sampler.estimate(**self.question)
        return found.mean, *found.interval

    def run(self, repeats, seed=0):
        """Return the coverage, the mean width and the mean squared error."""
        rng = np.random.default_rng(seed)
        runs = [self.answer([*self.waves_of(rng)][-1]) for _ in range(repeats)]
        (mean, low, high), truth = np.transpose(runs), self.truth
        covered = (low <= truth + 1e-12) & (truth - 1e-12 <= high)
        return covered.mean(), np.mean(high - low), np.mean((mean - truth) ** 2)


@cache
def classified(share=0.019, recall=0.686, precision=0.8, n=12_000):
    """A rare class, a classifier's verdict, and a score that puts the verdict at a half."""
    rng, n_true = np.random.default_rng(0), round(share * n)
    n_found = round(recall * n_true)
    y, verdict = np.zeros((2, n))
    y[:n_true], verdict[n_true - n_found : n_true + round(n_found / precision) - n_found] = 1, 1
    score = (verdict + rng.beta(0.5 + y, 6 - 4 * np.maximum(y, verdict))) / 2
    return pd.DataFrame({"y": y, "verdict": verdict, "found": y * verdict, "score": score})


@cache
def firms(n=8000, seed=0):
    """A skewed register with a small region. Large firms answer less often, if `answers` is set."""
    rng = np.random.default_rng(seed)
    staff = np.ceil(rng.lognormal(2, 1.5, n))
    region = rng.choice(list("abcde"), n, p=[0.4, 0.25, 0.2, 0.095, 0.055])
    sales = staff * rng.lognormal(5, 0.5, n) * np.where(region == "e", 1.3, 1)
    exporter = rng.random(n) < staff / (staff + 30)
    columns = {"staff": staff, "region": region, "y": sales, "exporter": exporter * 1.0}
    return pd.DataFrame(columns | {"exports": sales * exporter * rng.random(n)})


def reluctant(frame):
    return frame.assign(answers=0.25 + 0.65 / (1 + frame.staff / 25))


def scored(code, n_coded=5, n=5000):
    """Scores near 650, some of which are a code for a missing one."""
    rng = np.random.default_rng(0)
    last = rng.normal(650, 100, n)
    y = last + rng.normal(8, 25, n)
    return pd.DataFrame({"last": np.where(np.arange(n) < n_coded, code, last), "y": y})


def _random(kind, values, draws=200, **question):
    return Job(kind, pd.DataFrame({"y": values}), {}, question, draws, 1)


def tails():
    rng, n = np.random.default_rng(0), 20_000
    return {
        "normal": _random(LIGHT, rng.normal(size=n)),
        "normal, 30 draws": _random(LIGHT, rng.normal(size=n), 30),
        "uniform": _random(LIGHT, rng.random(n)),
        "exponential": _random(LIGHT, rng.exponential(size=n)),
        "ratings of 1 to 5": _random(LIGHT, rng.binomial(4, 0.8, n) + 1),
        "Student's t, 3 degrees": _random(SKEWED, rng.standard_t(3, n)),
        "lognormal, log sd 1": _random(SKEWED, rng.lognormal(0, 1, n)),
        "lognormal, log sd 1.5": _random(SKEWED, rng.lognormal(0, 1.5, n)),
        "the same, 50 draws": _random(SKEWED, rng.lognormal(0, 1.5, n), 50),
        "lognormal, log sd 2": _random(SKEWED, rng.lognormal(0, 2, n)),
        "losses, log sd 1.5": _random(SKEWED, -rng.lognormal(0, 1.5, n)),
        "Pareto, index 1.5": _random(SKEWED, rng.pareto(1.5, n)),
        "claims, 90% zeros": _random(SKEWED, rng.lognormal(0, 1.2, n) * (rng.random(n) < 0.1)),
    }


def cases():
    """The inputs that once gave confident wrong answers, and others of their kinds."""
    rare, models, register = classified(), judged(), firms()
    by_verdict = {"strata": "verdict", "bounds": (0, 1)}
    by_score = {"predict": "score", "bounds": (0, 1)}
    recall, by_size = {"ratio": ("found", "y")}, {"strata": "region", "size": "staff"}
    small, topic = {"where": register.region == "e"}, {"outcome": "new", "where": models.topic == 0}
    last, regions = {"predict": "last"}, {"strata": "region"}
    return {
        "recall of a rare class": Job(MISLEADING, rare, by_verdict, recall),
        "the same, by a score": Job(MISLEADING, rare, by_score, recall),
        "the same, recall 0.4": Job(MISLEADING, classified(0.03, 0.4, 0.6), by_verdict, recall),
        "the rare class's share": Job(MISLEADING, rare, by_verdict, {}),
        "its share, by a score": Job(MISLEADING, rare, by_score, {}),
        "five codes of -999999": Job(MISLEADING, scored(-999999), last, {}, 200, 4),
        "five codes of 999999": Job(MISLEADING, scored(999999), last, {}, 200, 4),
        "200 codes of -1": Job(MISLEADING, scored(-1, 200), last, {}, 200, 4),
        "no codes": Job(LIGHT, scored(0, 0), last, {}, 200, 4),
        "firms by region and size": Job(LIGHT, register, by_size, {}),
        "their exports, mostly 0": Job(LIGHT, register, by_size, {"outcome": "exports"}),
        "their share of exporters": Job(LIGHT, register, by_size, {"outcome": "exporter"}),
        "a region of 5% of the firms": Job(MISLEADING, register, by_size, small),
        "the same, regions no strata": Job(MISLEADING, register, {"size": "staff"}, small),
        "its share of exporters": Job(
            MISLEADING, register, by_size, small | {"outcome": "exporter"}
        ),
        "firms by region alone": Job(SKEWED, register, regions, {}),
        "a topic, 12 labels": Job(LIGHT, models, {"predict": "chance"}, topic, 96),
        "such a topic, a 0/1 judge": Job(LIGHT, models, {"predict": "verdict"}, topic, 96),
        "non-response, adjusted": Job(NEW, reluctant(register), regions, {"adjust": "staff"}),
        "the same, a share": Job(
            NEW, reluctant(register), regions, {"adjust": "staff", "outcome": "exporter"}
        ),
        "precision": Job(NEW, rare, by_verdict, {"score": "precision"}),
        "recall": Job(NEW, rare, by_verdict, {"score": "recall"}),
        "F1": Job(NEW, rare, by_verdict, {"score": "F1"}),
        "F1, a common class": Job(NEW, classified(0.3, 0.8), by_score, {"score": "F1"}),
        "median, by size": Job(NEW, register, by_size, {"quantile": 0.5}),
        "90th percentile, by region": Job(NEW, register, regions, {"quantile": 0.9}),
        "median of a small region": Job(NEW, register, by_size, small | {"quantile": 0.5}),
        "median, with a prediction": Job(NEW, scored(0, 0), last, {"quantile": 0.5}, 200, 4),
        "by size, 150 draws raised to 400": Job(NEW, register, by_size, {}, 150, 3, 400),
        "by region, 150 raised to 400": Job(NEW, register, regions, {}, 150, 3, 400),
    }


def tables(folder):
    """The rows of the suites `sampling` and `guided`, and simple random samples of Swiss towns."""
    jobs, (_, _, towns) = {}, frames(folder)
    for name, (values, labels, n) in (synthetic() | published(folder)).items():
        frame, kind = pd.DataFrame({"y": values, "k": labels}), SKEWED if "reg" in name else LIGHT
        jobs[name] = Job(kind, frame, {"strata": "k"}, {}, n, 10)
    for name, (frame, outcome, guides) in populations(folder).items():
        jobs[name] = Job(SKEWED if "wood" in name else LIGHT, frame, guides, {"outcome": outcome})
    for name, (frame, guides, question) in questions(folder).items():
        jobs[name] = Job(RARE if "difference" in question else LIGHT, frame, guides, question)
    return jobs | {
        f"Swiss `{x}`, at random": _random(SKEWED, towns[x]) for x in ("POPTOT", "Airind")
    }


def judges():
    """Judges that are surer than they should be, overall or on one topic."""
    models, rng = judged(), np.random.default_rng(1)
    flipped = abs(models.new - (rng.random(len(models)) < 0.02))
    sharp = models.chance**3 / (models.chance**3 + (1 - models.chance) ** 3)
    lost = models.new * ~((models.topic == 0) & (rng.random(len(models)) < 0.3))
    chance = rng.beta(1.9, 0.1, len(models))
    easy = models.assign(chance=chance, new=(rng.random(chance.size) < chance) * 1.0)
    whole, judge = {"outcome": "new"}, {"predict": "chance", "bounds": (0, 1)}
    topic = whole | {"where": models.topic == 0}
    return {
        "a judge blind to 2% of the labels": Job(
            MISLEADING, models.assign(new=flipped), judge, whole
        ),
        "an overconfident judge": Job(MISLEADING, models.assign(chance=sharp), judge, whole),
        "a topic on which it fails": Job(MISLEADING, models.assign(new=lost), judge, topic),
        "a topic of a 95% model": Job(LIGHT, easy, judge, topic),
        "a 95% model": Job(LIGHT, easy, judge, whole),
    }


def hidden():
    """Trouble in a small part of the frame, which the draws may not meet."""
    rng, register, n = np.random.default_rng(2), firms(), 8000
    last, is_new = register.y * rng.lognormal(0, 0.1, n), rng.random(n) < 0.05
    passed = rng.random(n) < 0.77
    sharp = np.clip(np.where(passed, 0.97, 0.05) + rng.normal(0, 0.02, n), 0, 1)
    judged = pd.DataFrame({"y": passed & (rng.random(n) > 0.007), "score": sharp})
    graded = pd.DataFrame(
        {"y": rng.beta(34, 6, n) * (rng.random(n) > 0.01), "old": rng.beta(34, 6, n)}
    )
    age = rng.integers(18, 90, n)
    people = pd.DataFrame({"age": age, "y": 0.03 * (age - 50) ** 2 + rng.normal(50, 8, n)})
    people["answers"] = 0.85 - 0.65 * ((age - 54) / 36) ** 2
    guide, shares = {"predict": "last"}, {"bounds": (0, 1)}
    closed = register.assign(last=last * (n * [1, 0])[:n], y=register.y * (n * [1, 0.002])[:n])
    return {
        "new firms with a blank for last year": Job(
            MISLEADING, register.assign(last=last.mask(is_new)), guide, {}
        ),
        "new firms with a 0": Job(MISLEADING, register.assign(last=last * ~is_new), guide, {}),
        "dormant firms with a 0": Job(LIGHT, closed, guide, {}),
        "a sure judge, wrong on 0.7%": Job(MISLEADING, judged, shares | {"predict": "score"}, {}),
        "graded scores, 1% of them 0": Job(
            MISLEADING, graded, shares, {"difference": ("y", "old")}, 150
        ),
        "the young and the old answer less": Job(NEW, people, {}, {"adjust": "age"}, 500, 2),
    }


def all_jobs(folder):
    return tails() | cases() | (tables(folder) if folder else {}) | judges() | hidden()
