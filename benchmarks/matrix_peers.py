"""What a practitioner writes to complete a matrix: compiled SGD and ALS on thin factors."""

import numba
import numpy as np
import scipy.sparse

# A constant step, or with `decay` a step of 1 / (1 + n / (decay rank)) for a row seen n times.
SGD_SETTINGS = [{"step": x} for x in (1.0, 0.3, 0.1)] + [{"decay": x} for x in (30.0, 10.0, 3.0)]


class SGD:
    """Moves both rows against each entry's error, by a step over 0.1 plus their squared norms."""

    def __init__(self, shape, rank, step=1.0, decay=np.inf):
        rng = np.random.default_rng(0)
        self.u, self.v = (0.03 * rng.normal(size=(n, 2 * rank)) for n in shape)
        self.counts, self.step, self.rate = tuple(map(np.zeros, shape)), step, 1 / (decay * rank)

    def learn(self, rows, columns, values):
        _sgd(self.u, self.v, *self.counts, self.step, self.rate, rows, columns, values)

    def predict(self, rows, columns):
        return np.einsum("ij,ij->i", self.u[rows], self.v[columns])


@numba.njit(fastmath=True, error_model="numpy")
def _sgd(u, v, row_counts, column_counts, step, rate, rows, columns, values):
    for i, j, value in zip(rows, columns, values):  # noqa: B905, which numba does not take
        error, norms = value, 0.1
        for a in range(u.shape[1]):
            error -= u[i, a] * v[j, a]
            norms += u[i, a] * u[i, a] + v[j, a] * v[j, a]
        by_row = step * error / (norms * (1 + rate * row_counts[i]))
        by_column = step * error / (norms * (1 + rate * column_counts[j]))
        row_counts[i] += 1
        column_counts[j] += 1
        for a in range(u.shape[1]):
            u[i, a], v[j, a] = u[i, a] + by_row * v[j, a], v[j, a] + by_column * u[i, a]


@numba.njit(fastmath=True, error_model="numpy")
def sgd_with_offsets(users, items, values, rank, step, offset_step, ridge):
    """Funk's SGD on ratings. Return the prediction of each, from before it was learnt."""
    np.random.seed(0)  # noqa: NPY002, since numba has a generator of its own
    u = np.random.normal(0, 0.1, (users.max() + 1, rank))  # noqa: NPY002
    v = np.random.normal(0, 0.1, (items.max() + 1, rank))  # noqa: NPY002
    by_user, by_item, mean, found = np.zeros(len(u)), np.zeros(len(v)), 0.0, np.empty(values.size)
    for t in range(values.size):
        i, j = users[t], items[t]
        found[t] = mean + by_user[i] + by_item[j] + (u[i] * v[j]).sum()
        error = values[t] - found[t]
        mean += (values[t] - mean) / (t + 1)
        by_user[i] += offset_step * (error - ridge * by_user[i])
        by_item[j] += offset_step * (error - ridge * by_item[j])
        for a in range(rank):
            left, right = u[i, a], v[j, a]
            u[i, a] += step * (error * right - ridge * left)
            v[j, a] += step * (error * left - ridge * right)
    return found


class ALS:
    """Alternating least squares with a ridge, told twice the rank."""

    def __init__(self, shape, rank, ridge):
        rng = np.random.default_rng(0)
        self.u, self.v = (0.1 * rng.normal(size=(n, 2 * rank)) for n in shape)
        self.ridge, self.tables = ridge, []

    def take(self, rows, columns, values):
        """Sort the entries by row and by column, and keep those that are repeated apart."""
        places, self.tables = np.arange(values.size), []
        for own, other, n in ((rows, columns, len(self.u)), (columns, rows, len(self.v))):
            table = scipy.sparse.coo_array((values, (own, places)), (n, values.size)).tocsr()
            self.tables.append((table.indptr, other[table.indices], table.data))

    def sweep(self):
        _solve_rows(*self.tables[0], self.ridge, self.v, self.u)
        _solve_rows(*self.tables[1], self.ridge, self.u, self.v)

    predict = SGD.predict


@numba.njit(fastmath=True, error_model="numpy")
def _solve_rows(starts, others, values, ridge, fixed, solved):
    for i in range(len(solved)):
        block = np.empty((starts[i + 1] - starts[i], fixed.shape[1]))
        for t in range(len(block)):
            for a in range(fixed.shape[1]):
                block[t, a] = fixed[others[starts[i] + t], a]
        gram = block.T @ block + ridge * np.eye(fixed.shape[1])
        solved[i] = np.linalg.solve(gram, values[starts[i] : starts[i + 1]] @ block)
