"""Monetary-unit sampling."""

import numpy as np
import pytest
from scipy import stats

import banditfw as bfw
from benchmarks import guided

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOOKS = np.r_[9e5, 2e4, np.full(10_000, 100.0), 0, -50]


def audited(errors, n=102):
    sampler = bfw.MonetaryUnitSampler(BOOKS, budget=102, seed=0)
    for draw in sampler.ask_many(n):
        if (error := errors.get(draw.id, 0)) is None:
            sampler.discard(draw, missing=True)
        else:
            sampler.tell(draw, error)
    return sampler


def limit(errors, n=100):
    return stats.binomtest(errors, n, alternative="less").proportion_ci().high


def test_the_bound_is_stringers():
    sampler = audited({1: 700, 2: -5, 10: 20, 11: 100, 12: -30})
    rest = limit(0) + (limit(1) - limit(0)) + 0.2 * (limit(2) - limit(1))
    assert sampler.upper_bound() == pytest.approx(700 + 1e6 * rest)
    estimate, items = sampler.estimate(), sampler.to_frame()
    assert estimate.total == pytest.approx(700 + 1e6 * 1.2 / 100)
    assert estimate.total_interval[1] == sampler.upper_bound(0.975)
    assert items.weight @ items.book == pytest.approx(BOOKS[:-2].sum())
    excluded, understated = estimate.warnings
    assert "0 or less: 2; they add up to -50" in excluded
    assert "understated items: 2; they project to 3005" in understated


def test_what_was_not_examined_counts_against_the_ledger():
    assert audited({5: None}).upper_bound() == pytest.approx(1e6 * limit(1))
    assert audited({}, n=1).upper_bound() == pytest.approx(2e4 + 1e6)
    assert audited({}, n=52).upper_bound() == pytest.approx(1e6 * limit(0, 50))
    assert "more than their book" in audited({5: 101}).estimate().warnings[-1]


def test_audited_amounts_in_place_of_errors_are_noticed():
    assert "book less audited" in audited(dict.fromkeys(range(3, 103), 100)).estimate().warnings[0]


def test_items_are_drawn_once_and_in_proportion_to_their_books():
    books, counts = np.array([50, 9, 6, 3, 1, 1, 0]), np.zeros(7)
    runs = 4000  # with which a level of 1e-6 still tells a chance from one that is 0.04 off
    for seed in range(runs):
        sampler = bfw.MonetaryUnitSampler(books, budget=3, seed=seed)
        sampler.discard(sampler.ask())
        counts[[draw.unit for draw in sampler.ask_many(9)]] += 1
    assert counts.sum() == 3 * runs
    low, high = stats.binom.interval(1 - 1e-6, runs, [0.9, 0.6, 0.3, 0.1, 0.1])
    assert ((low <= counts[1:-1]) & (counts[1:-1] <= high)).all()
    assert (counts[0], counts[-1]) == (runs, 0)


def test_a_small_ledger_is_examined_whole():
    sampler = bfw.MonetaryUnitSampler([5, 7, 0], budget=10)
    for draw in sampler.ask_many(10):
        sampler.tell(draw, 2 * draw.unit)
    assert (sampler.done, sampler.upper_bound(), sampler.estimate().total_interval) == (
        True,
        2,
        (2, 2),
    )


def test_the_bound_covers():
    covered, _, excess = guided.audited(0.02, 60)
    assert covered >= 0.95
    assert excess == pytest.approx(1)


@pytest.mark.parametrize(
    ("books", "cause"), [([0, -1], "no item"), ([1, np.nan], r"book_values\[1\]")]
)
def test_a_bad_ledger_is_refused(books, cause):
    with pytest.raises(ValueError, match=cause):
        bfw.MonetaryUnitSampler(books, budget=2)
