"""Monetary-unit sampling."""

import numpy as np
import pytest
from scipy import stats

import banditfw as bfw
from benchmarks import guided, looks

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
    early = stats.binomtest(0, 50, alternative="less").proportion_ci(0.9995).high
    assert audited({}, n=52).upper_bound() == pytest.approx(1e6 * early)
    assert audited({}, n=101).upper_bound() == pytest.approx(1e6 * limit(1))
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


# The least sizes at a risk of 5%, from the binomial table of the AICPA's guide to audit sampling.
@pytest.mark.parametrize(
    ("expected", "sizes"),
    [
        (0, {2: 149, 3: 99, 4: 74, 5: 59, 6: 49, 10: 29, 20: 14}),
        (0.25, {2: 236, 3: 157, 4: 117, 5: 93, 10: 46}),
        (1, {4: 156, 5: 93, 6: 78, 10: 46}),
        (2, {5: 181, 6: 127, 7: 88, 8: 77}),
    ],
)
def test_audit_sizes_are_those_of_the_tables(expected, sizes):
    assert {x: bfw.audit_size(x / 100, expected=expected / 100) for x in sizes} == sizes


def test_an_audit_of_that_size_passes_with_the_errors_that_were_expected():
    n = bfw.audit_size(0.03, expected=0.01, level=0.9)
    sampler = bfw.MonetaryUnitSampler(np.ones(10**5), budget=n)
    for draw in sampler.ask_many(n):
        sampler.tell(draw, draw.id <= np.ceil(0.01 * n))
    assert 2980 < sampler.upper_bound(0.9) <= 3000
    with pytest.raises(ValueError, match="no audit can pass"):
        bfw.audit_size(0.02, expected=0.02)


def test_open_items_count_as_wholly_wrong_in_both_directions():
    sampler = bfw.MonetaryUnitSampler(BOOKS, budget=102, seed=0)
    draws = sampler.ask_many(102)
    for draw in draws[:-4]:
        sampler.tell(draw, 0)
    assert sampler.upper_bound() == sampler.understatement_bound() == pytest.approx(1e6 * limit(4))
    for draw in draws[-4:]:
        sampler.tell(draw, audited=150)
    assert sampler.upper_bound() == pytest.approx(1e6 * limit(0))
    assert sampler.understatement_bound() == pytest.approx(1e6 * (limit(0) + limit(4)) / 2)


def test_an_understatement_beyond_the_book_value_raises_the_basic_precision():
    bound = audited({9: -900}).understatement_bound()
    assert bound == pytest.approx(9e6 * limit(1))


def test_an_audited_amount_is_subtracted_as_on_paper():
    sampler = bfw.MonetaryUnitSampler([100.1, 7], budget=2)
    for draw in sampler.ask_many(2):
        with pytest.raises(TypeError, match="either"):
            sampler.tell(draw, 0, audited=7)
        sampler.tell(draw, audited=[100, 7][draw.unit])
    assert sampler.to_frame().value.to_dict() == {0: 0.1, 1: 0}


def test_a_second_stage_keeps_every_result_and_is_stricter():
    sampler = audited({10: 100})
    first = set(sampler.to_frame().index)
    assert sampler.amend(budget=102) == []
    assert sampler.amend(budget=202) == ["The budget is now 202; it was 102."]
    for draw in (more := sampler.ask_many(999)):
        sampler.tell(draw, 0)
    assert len(first | {draw.unit for draw in more}) == 202
    stricter = stats.binomtest(1, 200, alternative="less").proportion_ci(0.98).high
    assert sampler.upper_bound() == pytest.approx(1e6 * stricter)
    with pytest.raises(ValueError, match="can only be raised"):
        sampler.amend(budget=150)
    with pytest.raises(AttributeError, match="amend"):
        sampler.budget = 300


@pytest.mark.parametrize("budget", [52, 202])
def test_a_change_before_any_result_costs_nothing(budget):
    sampler = bfw.MonetaryUnitSampler(BOOKS, budget=102, seed=0)
    sampler.amend(budget=budget)
    for draw in sampler.ask_many(999):
        sampler.tell(draw, 0)
    assert sampler.upper_bound() == pytest.approx(1e6 * limit(0, budget - 2))


def test_after_a_second_stage_items_have_the_chances_of_the_larger_budget():
    books, runs = np.r_[400, 120, 60, 40, 25, np.full(55, 5), np.full(80, 1)], 1500
    counts = np.zeros(books.size)
    for seed in range(runs):
        sampler = bfw.MonetaryUnitSampler(books, budget=6, seed=seed)
        sampler.ask()
        sampler.amend(budget=12)
        counts[[draw.unit for draw in sampler.pending + sampler.ask_many(99)]] += 1
    found = [*counts[:5], counts[5:60].mean(), counts[60:].mean()]
    chances = np.minimum(books[[0, 1, 2, 3, 4, 5, 60]] * 9 / books[3:].sum(), 1)
    assert np.divide(found, runs) == pytest.approx(chances, rel=0.12)


def test_looking_and_extending_pass_few_bad_ledgers():
    ledger = looks.ledger(0.065, 1, n=3000)  # the chance of a clean first stage is 1.9%
    first, second = np.mean([looks.passed(*ledger, 0.05, 0, seed) for seed in range(150)], axis=0)
    assert first <= second <= 0.08
