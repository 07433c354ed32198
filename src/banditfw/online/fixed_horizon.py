"""Learners that know their horizon, probe at one radius and move in a shrunken set."""

from typing import ClassVar

from banditfw.online.learner import Learner


class FixedHorizonLearner(Learner):
    """Moves in K_delta = c + (1 - delta/r)(K - c), so that every probe stays in K."""

    _horizon: int
    _handles_noise: ClassVar[bool] = False

    def _natural_share(self) -> float:
        """Return delta/r as the method's analysis sets it; Ding and Lavaei's delta is 1/T."""
        return 1 / (self._horizon * self._geometry.inner_radius)

    @property
    def _share(self) -> float:
        chosen = self._probing.share
        return min(self._natural_share(), 0.5) if chosen is None else chosen

    @property
    def _dim(self) -> int:
        """m, which step sizes divide by."""
        return max(self._geometry.dim, 1)

    def _shrink(self) -> float:
        name = type(self).__name__
        if self._probing.noisy and not self._handles_noise:
            raise ValueError(
                f"{name} needs exact differences, but {self._feedback!r} is noisy feedback: "
                "use AdaptiveFrankWolfe"
            )
        if self._share == 1:
            raise ValueError(f"a probe_radius of 1 leaves {name} no room to move")
        return 1 - self._share
