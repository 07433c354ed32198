"""Learners on sets whose points are thin factors."""

import copy
import tracemalloc
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from catalogue import build
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw.research.problems import planted_completion
from banditfw.research.simulate import start_run

SETS = {
    "nuclear": partial(bfw.NuclearBall, (7, 6), radius=4),
    "spectrahedron": partial(bfw.Spectrahedron, 6, trace=4),
}
RULES = "adaptive", "algorithm 1", "algorithm 2"
on_each_set = pytest.mark.parametrize("make", SETS.values(), ids=SETS)


def entries(shape, horizon, noise=0.3):
    """Return sparse rounds, each with about half of a noisy matrix of rank 2."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(max(shape), 2))
    matrix = (factor @ factor.T)[: shape[0], : shape[1]] / 2
    seen = rng.normal(matrix, noise, (horizon, *shape)) * (rng.random((horizon, *shape)) < 0.5)
    return list(map(scipy.sparse.csr_array, seen))


@on_each_set
@pytest.mark.parametrize("rule", RULES[1:])
def test_the_papers_algorithms_follow_their_dense_selves(make, rule):
    dense, factored = (build(rule, make(factored=x), 40, feedback=bfw.Gradient()) for x in (0, 1))
    for gradient in entries(dense.domain.shape, 40):
        for learner in (dense, factored):
            learner.tell(learner.ask(), gradient)
        assert_allclose(factored.x, dense.x, atol=1e-8, rtol=0)


@on_each_set
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("feedback", [bfw.Gradient(), bfw.TwoPoint()], ids=repr)
@pytest.mark.parametrize("max_rank", [None, 2])
def test_it_learns_on_feasible_points_and_is_saved_whole(make, rule, feedback, max_rank):
    domain, dense = make(factored=True, max_rank=max_rank), make()
    target = dense.lmo(np.random.default_rng(0).normal(size=dense.shape))

    def play(learner, n_rounds):
        for _ in range(n_rounds):
            query = (learner.pending or [learner.ask()])[0]
            errors = [np.asarray(x) - target for x in query.points]
            assert all(dense.contains(target + error) for error in errors)
            values = [np.sum(error**2) / 2 for error in errors]
            learner.tell(query, errors[0] if isinstance(feedback, bfw.Gradient) else values)
        return np.asarray(learner.x)

    learner = build(rule, domain, 120, feedback=feedback)
    play(learner, 110), learner.ask()
    bfw.save(learner, "learner.bfw")
    ends = [play(x, 10) for x in (bfw.load("learner.bfw"), learner)]
    assert_allclose(*ends, atol=1e-9)
    assert learner.x.rank <= (max_rank or 7)
    assert np.vdot(ends[1] - dense.center, target - dense.center) > 0


@on_each_set
def test_probes_of_low_rank_estimate_the_gradient_without_bias(make):
    class Mean(bfw.extend.Learner):
        def start(self, x0):
            self.total = 0
            return x0

        def update(self, gradient):
            self.total += np.asarray(gradient) / 3000
            return self.domain.center

    learner = Mean(make(factored=True), seed=0)
    cost = np.diag([1.0, -1, 0, 0, 0, 0, 0])[: learner.domain.shape[0], :6]
    bfw.simulate(learner, bfw.LinearLosses([cost] * 3000))
    assert_allclose(learner.total, cost, atol=0.2)


@pytest.mark.parametrize("rank", [1, 12])
@pytest.mark.parametrize("slack", [1, 5])
def test_the_default_completes_a_matrix_without_being_told_its_rank(rank, slack):
    losses, radius = planted_completion(300, rank, 9000, 150, seed=0)
    ball = bfw.NuclearBall((300, 300), radius=slack * radius, factored=True)
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)
    played = bfw.simulate(learner, losses).losses
    assert played[-1] < 1e-3 * played[0]
    assert learner.x.truncated(rank).values.sum() > 0.99 * learner.x.truncated().values.sum()


@on_each_set
@pytest.mark.parametrize("rule", RULES)
def test_only_real_oracle_calls_are_counted(make, rule, monkeypatch):
    domain, calls = make(factored=True), []
    kind, vertex = type(domain._factored), type(domain._factored)._vertex
    monkeypatch.setattr(kind, "_vertex", lambda *given: calls.append(1) or vertex(*given))
    learner = build(rule, domain, 9, feedback=bfw.Gradient())
    run = start_run(
        learner, bfw.MatrixCompletionLosses(entries(domain.shape, 9)), None, 0, 0, keep_points=False
    )
    assert run.finish([9])[1] == [len(calls)] == [0 if rule == "adaptive" else 9]


def test_an_entry_that_is_stored_twice_is_refused_with_masks_too():
    twice = scipy.sparse.coo_array(([1.0, 2.0], ([0, 0], [1, 1])), shape=(2, 2))
    for given in (([twice],), (twice, [np.ones((2, 2))]), ([twice], [np.ones((2, 2))])):
        with pytest.raises(ValueError, match="an entry twice"):
            bfw.MatrixCompletionLosses(*given)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("feedback", [bfw.Gradient(), bfw.TwoPoint()], ids=repr)
def test_no_matrix_is_formed(rule, feedback):
    n = 20_000
    losses, radius = planted_completion(n, 2, 1000, 3, seed=0)
    sets = (
        bfw.NuclearBall((n, n), radius=radius, factored=True),
        bfw.Spectrahedron(n, factored=True),
    )
    tracemalloc.start()
    for domain in sets:
        bfw.simulate(build(rule, domain, 3, feedback=feedback), losses)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 2  # a sixteenth of one matrix


@on_each_set
@pytest.mark.parametrize("factored", [False, True])
def test_regret_on_sparse_rounds_agrees_with_cvxpy(make, factored):
    domain = make(factored=factored)
    rounds, x = entries(domain.shape, 12), cp.Variable(domain.shape)
    learner = bfw.AdaptiveFrankWolfe(domain, feedback=bfw.Gradient(), seed=0)
    trace = bfw.simulate(learner, bfw.MatrixCompletionLosses(rounds), keep_points=True)
    inside = [cp.normNuc(x) <= 4] if domain.shape[0] == 7 else [x == x.T, x >> 0, cp.trace(x) == 4]
    losses = [cp.sum_squares(x[seen.nonzero()] - seen.data) / 2 for seen in rounds]
    least = cp.Problem(cp.Minimize(sum(losses)), inside).solve(solver="CLARABEL")
    assert trace.losses.sum() - trace.regret == pytest.approx(least, rel=1e-5)
    assert trace.gap < 1e-4 * least
    assert trace.regret_against(x.value) == pytest.approx(trace.regret, rel=1e-4)
    assert trace.regret_against(trace.points) == pytest.approx(0, abs=1e-9)
    assert trace.dynamic_regret([6]) > trace.regret


def test_every_form_of_a_stream_gives_the_same_race():
    rng = np.random.default_rng(0)
    matrix = bfw.LowRank(rng.normal(size=(7, 1)), [0.3], rng.normal(size=(6, 1)))
    masks = rng.random((30, 7, 6)) < 0.5
    streams = [
        bfw.MatrixCompletionLosses(np.asarray(matrix), masks),
        bfw.MatrixCompletionLosses(matrix, list(map(scipy.sparse.coo_array, masks))),
        bfw.MatrixCompletionLosses([scipy.sparse.csr_matrix(matrix * mask) for mask in masks]),
        bfw.FunctionLosses(
            lambda t, x: np.sum((x - matrix)[masks[t]] ** 2) / 2,
            gradient=lambda t, x: (x - matrix) * masks[t],
            horizon=30,
        ),
    ]
    ball = SETS["nuclear"](factored=True)
    learners = {"ours": partial(build, "algorithm 2", ball, 30, feedback=bfw.Gradient())}
    first, *others = (bfw.compare(learners, x, seeds=1, workers=1)["regret"] for x in streams)
    for other in others:
        assert_allclose(other, first, atol=1e-5)


@pytest.mark.parametrize(
    ("gradient", "cause"),
    [
        (scipy.sparse.eye_array(6), "shape"),
        (scipy.sparse.coo_array(([np.nan], ([2], [3])), shape=(7, 6)), r"\[2, 3\] is nan"),
    ],
)
def test_a_bad_gradient_changes_nothing(gradient, cause):
    learner = build("adaptive", SETS["nuclear"](factored=True), 0, feedback=bfw.Gradient())
    query, twin = learner.ask(), copy.deepcopy(learner)
    with pytest.raises(ValueError, match=cause):
        learner.tell(query, gradient)
    for one in (learner, twin):
        one.tell(query.id, np.ones((7, 6)))
    assert learner.ask() == twin.ask()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bfw.NuclearBall((10**6, 10**6)), "factored=True"),
        (lambda: bfw.Spectrahedron(10**6), "factored=True"),
        (lambda: bfw.NuclearBall((3, 3), max_rank=2), "factored=True"),
        (lambda: build("algorithm 3", SETS["nuclear"](factored=True), 9), "AdaptiveFrankWolfe"),
        (lambda: bfw.minimize(np.sum, SETS["nuclear"](factored=True)), "drop factored"),
        (lambda: bfw.MatrixCompletionLosses(np.ones((2, 3, 3))), "masks"),
    ],
)
def test_what_cannot_work_is_refused_with_a_way_on(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
