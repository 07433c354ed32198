"""`LowRank`, against NumPy on the matrix that it stands for."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import banditfw as bfw


@pytest.fixture(params=[(5, 4, 0.0), (4, 4, 0.7)], ids=["tall", "shifted"])
def pair(request):
    (m, n, shift), rng = request.param, np.random.default_rng(0)
    left, values, right = rng.normal(size=(m, 2)), rng.normal(size=2), rng.normal(size=(n, 2))
    x = bfw.LowRank(left, values, right, shift=shift)
    return x, left @ np.diag(values) @ right.T + shift * np.eye(m, n)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x.trace(),
        lambda x: x[1, 1],
        lambda x: x[[0, 3, -1], [0, 1, -2]],
        lambda x: x[np.arange(3)[:, None], [1, 2]],
        lambda x: x[2],
        lambda x: x[:, 1],
        lambda x: x[1:3, [0, 2]],
        lambda x: x[np.eye(*x.shape, dtype=bool)],
        lambda x: x @ np.arange(4),
        lambda x: x @ scipy.sparse.eye_array(4, 2),
        lambda x: np.arange(x.shape[0]) @ x,
        lambda x: np.float64(3) * x - x / 2 + -x,
        lambda x: np.ones(x.shape) - x,
        lambda x: pickle.loads(pickle.dumps(x)),
    ],
)
def test_it_acts_as_its_matrix(pair, use):
    assert_allclose(*map(use, pair), atol=1e-12)


def test_bad_factors_and_indices_are_refused(pair):
    with pytest.raises(ValueError, match="a column for each"):
        bfw.LowRank(np.ones((3, 2)), [1, 1], np.ones((2, 3)))
    with pytest.raises(ValueError, match="finite"):
        bfw.LowRank([[np.nan]], [1], [[1]])
    with pytest.raises(IndexError, match="out of bounds"):
        pair[0][[0], [4]]


def test_mixing_in_a_vertex_adds_one_term_and_truncation_keeps_the_largest():
    rng = np.random.default_rng(0)
    x, whole = bfw.LowRank(np.ones((9, 1)), [1], np.ones((8, 1))), np.ones((9, 8))
    for _ in range(6):
        vertex = bfw.LowRank(rng.normal(size=(9, 1)), [1], rng.normal(size=(8, 1)))
        x, whole = x + 0.3 * (vertex - x), 0.7 * whole + 0.3 * np.asarray(vertex)
    assert x.rank == 7
    left, values, right = np.linalg.svd(whole)
    assert_allclose(x.truncated(2), left[:, :2] * values[:2] @ right[:2], atol=1e-12)


def test_a_sparse_array_makes_nothing_dense(pair):
    x, whole = pair
    mask = scipy.sparse.eye_array(*x.shape)
    assert_allclose((x * mask).toarray(), whole * mask.toarray())
    with pytest.raises(TypeError, match="dense"):
        x - mask
