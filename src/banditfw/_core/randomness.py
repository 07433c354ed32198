"""Random numbers that compiled code draws by itself.

Drawing directions is most of a round's work, and NumPy's `Generator` is both several times slower
at it and costly to hand to compiled code. So the user's seed only picks where a SplitMix64
sequence starts, and Marsaglia and Tsang's ziggurat turns that into exact Gaussian numbers.
"""

import math
import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditfw._core.jit.marks import compiled, part, shared
from banditfw._core.types import Array, Seed

Counter = NDArray[np.uint64]

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_TAIL = 3.6541528853610088  # where the lowest of 256 layers of equal area ends


def _layer_widths() -> Array:
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < 256:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTH = _layer_widths()
_HEIGHT = np.exp(-(_WIDTH**2) / 2)


@part
class RandomStream(NamedTuple):
    """A counter-based random generator that compiled code can use."""

    counter: Counter

    def fill_normal(self, out: Array) -> None:
        _fill_normal(self.counter, out)

    def fill_signs(self, out: NDArray[np.int8]) -> None:
        _fill_signs(self.counter, out)

    def normals(self, size: int) -> Array:
        """Return new normal numbers. It allocates, so compiled code cannot call it."""
        out = np.empty(size)
        _fill_normal(self.counter, out)
        return out

    def uniform(self) -> float:
        return _uniform(self.counter)


def make_stream(seed: Seed, purpose: int = 0) -> RandomStream:
    """Start a stream. One seed gives unrelated streams for different purposes."""
    starts = np.random.default_rng(seed).integers(2**64, size=purpose + 1, dtype=np.uint64)
    return RandomStream(starts[purpose:].copy())


@shared
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def _uniform(counter: Counter) -> float:
    """Draw from (0, 1]."""
    counter[0] += _STRIDE
    return float(np.int64(_mix(counter[0]) >> np.uint64(11)) + 1) * 2.0**-53


@compiled
def _fill_signs(counter: Counter, out: NDArray[np.int8]) -> None:
    for i in range(out.size):
        counter[0] += _STRIDE
        out[i] = 1 if _mix(counter[0]) >> np.uint64(63) else -1


@shared
def _propose(count: np.uint64) -> tuple[float, np.uint64]:
    """Return a layer, and a point that is uniform across its width on either side of 0."""
    bits = _mix(count)
    layer = bits & np.uint64(255)
    return float(np.int64(bits) >> 11) * 2.0**-52 * _WIDTH[layer], layer


@compiled
def _fill_normal(counter: Counter, out: Array) -> None:
    count = counter[0]
    for i in range(out.size):
        count += _STRIDE
        x, layer = _propose(count)
        if abs(x) >= _WIDTH[layer + np.uint64(1)]:
            counter[0] = count
            x = _settle(counter)
            count = counter[0]
        out[i] = x
    counter[0] = count


@compiled
def _settle(counter: Counter) -> float:
    """Finish the one draw in 70 that the next layer does not cover."""
    while True:
        x, layer = _propose(counter[0])
        above = layer + np.uint64(1)
        if abs(x) < _WIDTH[above]:
            return x
        if layer == 0:  # the lowest layer stands for the tail, which is drawn by rejection
            while True:
                beyond = -math.log(_uniform(counter)) / _TAIL
                if -2 * math.log(_uniform(counter)) > beyond * beyond:
                    return math.copysign(_TAIL + beyond, x)
        height = _HEIGHT[layer] + _uniform(counter) * (_HEIGHT[above] - _HEIGHT[layer])
        if height < math.exp(-x * x / 2):
            return x
        counter[0] += _STRIDE


def whole_seed(seed: Seed) -> int:
    """Return a seed that a file can store. A whole number stays as it is."""
    if seed is None:
        return secrets.randbits(63)
    rng = np.random.default_rng(seed)
    return int(seed if isinstance(seed, int | np.integer) else rng.integers(2**63))
