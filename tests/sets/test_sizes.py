"""Balls away from 0, extreme sizes, and large sets of one's own."""

import sys

import numpy as np
import pytest
from catalogue import LEARNERS, build, cube, play
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw
from banditfw._core.jit.tiers import interpreting
from banditfw.sets import spanning, user_set

BALLS = {
    "lp": lambda **given: bfw.LpBall(3, p=1.5, **given),
    "group": lambda **given: bfw.GroupBall((2, 2), **given),
    "schatten": lambda **given: bfw.SchattenBall((2, 3), p=3, **given),
    "nuclear": lambda **given: bfw.NuclearBall((3, 2), **given),
}
every_ball = pytest.mark.parametrize("make", BALLS.values(), ids=BALLS)


@pytest.fixture(autouse=True)
def _uncompiled():
    with interpreting():
        yield


def normals(domain, *lead):
    return np.random.default_rng(0).standard_normal((*lead, *domain.shape))


@every_ball
def test_a_centre_moves_the_ball(make):
    plain = make(radius=2)
    center, direction = 9 * normals(plain, 2)
    ball = make(radius=2, center=center)
    assert ball.radius == plain.radius == 2
    assert_array_equal(ball.center, center)
    assert_allclose(ball.lmo(direction), center + plain.lmo(direction))
    assert not ball.contains(center + 1.001 * plain.lmo(direction))
    found = bfw.minimize(lambda x: (np.vdot(x, direction), direction), ball, jac=True)
    assert_allclose(found.x, ball.lmo(direction), atol=1e-5)
    near, moved = direction.flatten(), (center + direction).ravel()
    plain._projector.project(near)
    ball._projector.project(moved)
    assert_allclose(moved, center.ravel() + near)
    assert ball._on_factors() is None
    assert plain._rescaled.chart.identity


@every_ball
@pytest.mark.parametrize("name", LEARNERS)
def test_points_stay_inside_a_small_ball_far_away(make, name):
    ball = make(radius=0.1, center=1e7)
    learner, targets = build(name, ball, 20), 1e7 + normals(ball, 5)
    played = play(learner, targets).reshape(-1, *ball.shape)
    assert all(map(ball.contains, [*played, *map(ball.lmo, normals(ball, 5))]))


def test_a_labelled_centre_is_saved():
    bfw.save(bfw.AdaptiveFrankWolfe(bfw.LpBall(2, center={"a": 5, "b": 9})), "saved")
    assert bfw.load("saved").domain.contains({"b": 9.5, "a": 5})


@every_ball
@pytest.mark.parametrize("radius", [1e-50, 1e50])
def test_the_extreme_radii_work(make, radius):
    ball = make(radius=radius)
    vertex = ball.lmo(normals(ball))
    assert_allclose(vertex / radius, make().lmo(normals(ball)), atol=1e-6)
    vertices, weights = ball.decompose(vertex / 2)
    assert_allclose(np.tensordot(weights, vertices, 1), vertex / 2, atol=1e-6 * radius)


def sphere(size, **radii):
    def lmo(direction):
        return -direction / np.linalg.norm(direction)

    return bfw.OracleSet(lmo, size, center=np.zeros(size), **radii)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bfw.Simplex(4, total=1e155), "total must be at most 1e150"),
        (lambda: bfw.Simplex(4, lower=-1e155), "lower must be at most 1e150"),
        (lambda: bfw.Simplex(4, total=1e-200), "at least 1e-150 wide"),
        (lambda: bfw.Box(0, 1e-200), "at least 1e-150 wide"),
        (lambda: bfw.LpBall(2, radius=1e300), "radius must lie between"),
        (lambda: bfw.NuclearBall((2, 2), radius=1e-100, factored=True), "radius must lie between"),
        (lambda: bfw.Spectrahedron(2, trace=1e300), "trace must lie between"),
        (lambda: bfw.Polytope(A_ub=[[1, 2]], b_ub=[1e155]), "below 1e19"),
        (lambda: bfw.OracleSet(lambda d: 1e200 * cube(d), 2).center, "at most 1e150"),
        (lambda: bfw.OracleSet(lambda d: 1e-200 * cube(d), 2).center, "at least 1e-150 wide"),
        (lambda: bfw.LpBall(2, center=1e12), "lost in rounding"),
        (lambda: bfw.LpBall(2, center=[1, 2, 3]), r"shape \(2,\)"),
        (lambda: bfw.LpBall(2, center=[1, np.nan]), "center must be finite"),
        (lambda: bfw.NuclearBall((2, 2), center=1, factored=True), "must have low rank"),
        (lambda: sphere(6000, inner_radius=2, outer_radius=3)._rescaled, "does not fit"),
        (lambda: sphere(6000, inner_radius=0.1, outer_radius=0.5)._rescaled, "does not hold"),
    ],
)
def test_bad_sizes_are_refused_with_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_large_set_with_its_radii_is_not_measured():
    ball = sphere(60_000, inner_radius=1, outer_radius=1)
    assert ball._rescaled[2:] == (60_000, 0.5, 0.5)
    assert ball._n_calls < 50


def test_a_large_set_opens_a_checkpoint_for_which_it_was_measured(monkeypatch):
    def diamond():
        lmo = lambda d: bfw.LpBall(40, p=1).lmo(d * widths) * widths  # noqa: E731
        return bfw.OracleSet(lmo, 40, center=np.zeros(40), inner_radius=0.1, outer_radius=2)

    widths = np.linspace(1, 2, 40)
    bfw.save(saved := bfw.AdaptiveFrankWolfe(diamond(), seed=0), "measured.bfw")
    monkeypatch.setattr(user_set, "MAX_SIZE", 30)
    assert_array_equal(bfw.load("measured.bfw", domain=diamond()).ask().points, saved.ask().points)


def test_slow_measuring_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert bfw.OracleSet(cube, 2).center is not None
    assert not capsys.readouterr().err
    monkeypatch.setattr(spanning, "_PATIENCE", 0)
    assert bfw.OracleSet(cube, 2).center is not None
    assert "Finding the set's centre" in capsys.readouterr().err
