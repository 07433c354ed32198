"""The ask-and-tell conversation that the learners which estimate gradients share."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.low_rank import LowRank
from banditfw._core.randomness import make_stream
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker
from banditfw._core.types import Array, Seed
from banditfw.online.centred_set import make_region
from banditfw.online.certificate import certified_regret, make_certificate
from banditfw.online.factored.player import FactoredPlayer, FactoredRule, drawn_in, probing_geometry
from banditfw.online.feedback.guards import make_guard, make_monitor
from banditfw.online.feedback.kinds import Estimator, Feedback, TwoPoint
from banditfw.online.feedback.prober import Prober
from banditfw.online.player import DensePlayer, Player, Query, Rule, Terms
from banditfw.sets.domain import ConvexSet, PointReader
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.geometry import Geometry


class OnlineLearner(Configured, Asker[Query]):
    """Decides round after round, and plays only feasible points."""

    domain: ConvexSet
    """The feasible set."""

    _default_feedback: ClassVar[type[Feedback]] = TwoPoint
    _guards_gradients: ClassVar[bool] = False
    _can_factor: ClassVar[bool] = False  # whether it has `_make_factored_rule`
    _horizon: int | None = None

    def __init__(
        self,
        domain: ConvexSet,
        feedback: Feedback | None,
        x0: ArrayLike | None,
        seed: Seed,
        **settings: Any,
    ) -> None:
        self.domain, self._reader = domain, PointReader(domain)
        if feedback is None:
            feedback = self._default_feedback()
        checks.instance("feedback", feedback, Feedback, "a kind of feedback such as TwoPoint()")
        self._feedback = feedback
        self._settings = {"domain": domain, **settings, "feedback": feedback}
        self.domain._require_any_direction(type(self).__name__)
        self._stream, self._guard = make_stream(seed), make_guard(active=self._guards_gradients)
        factored = self.domain._factored
        self._player = (
            self._dense_player(x0) if factored is None else self._factored_player(factored, x0)
        )
        self._ledger = self._player.ledger

    def _dense_player(self, x0: Any) -> Player:
        self._geometry = geometry = self._choose_geometry()
        shrink = self._shrink()
        rule = self._make_rule(shrink * geometry.chart.coordinates(self._reader.start(x0)))
        region = make_region(self._choose_oracle(), geometry, shrink)
        return DensePlayer(rule, region, self._prober(rule), self._terms())

    def _factored_player(self, region: FactoredSet, x0: Any) -> Player:
        if not self._can_factor:
            self.domain._require_dense(type(self).__name__)
        if self._feedback._directions is None:
            raise ValueError(
                f"{self._feedback!r} reads a value for each entry, which a factored set has too "
                "many of: use Gradient() or TwoPoint()"
            )
        self._geometry = probing_geometry(region, self._feedback._directions)
        start = region.center if x0 is None else region.read("x0", x0)
        self.domain._require_inside("x0", start)
        rule = self._make_factored_rule(region, drawn_in(region, start, self._shrink()))
        return FactoredPlayer(rule, region, self._prober(rule), self._terms())

    def _prober(self, rule: Any) -> Prober:
        geometry, estimator, feedback = self._geometry, self._make_estimator(rule), self._feedback
        widens = self._guards_gradients and feedback._probe_share is None
        monitor = make_monitor(active=estimator.n_points > 1 and not feedback._noisy, widens=widens)
        certificate = make_certificate(geometry.chart.center.size)
        shrink = self._shrink()
        return Prober(estimator, geometry, monitor, self._guard, certificate, self._stream, shrink)

    def _terms(self) -> Terms:
        gradients, repeats = self._feedback._gradients, self._repeats_points()
        return Terms(self.domain.shape, self._reader.labels, gradients, self._horizon, repeats)

    @property
    def x(self) -> Any:
        """The current decision: an array of your own, or on a factored set a `LowRank`.

        Probes are centred on it only after it is drawn in by the probe radius. With wide probes,
        as for noisy feedback, their midpoint is the better estimate of an interior optimum.
        """
        return self._player.decision

    def ask(self) -> Query:
        """Open a ticket with the points to evaluate. Several tickets may be open at once.

        Raises:
            Finished: The horizon is used up.
            Waiting: The open tickets fill what is left of the horizon.
        """
        return self._player.ask()

    def tell(self, ticket: Query | int, value: Any) -> None:
        """Close a ticket with its readings, and learn from them.

        Args:
            ticket: An open ticket, or its id.
            value: The loss at each of its points; with `Gradient()`, the gradient at its point.
                That may be an array, a `scipy.sparse` array or a `LowRank`.

        Raises:
            ValueError: The ticket is not open, or a reading is not finite, or their number is
                wrong. Nothing has changed.
            TypeError: A reading is not a number. Nothing has changed.
        """
        self._player.tell(ticket, value)

    def discard(self, ticket: Query | int) -> None:
        """Give up an open ticket. It uses up no horizon."""
        self._player.discard(ticket)

    def certificate(self, level: float = 0.95) -> float:
        """Return a bound on the regret so far, against the best fixed point, for convex losses.

        It holds for any rule, and takes one oracle call. With `Gradient()` it is sure. From values
        it holds with the chance `level`, as far as the estimates' errors are like those seen, and
        if the losses do not react to the learner.

        Raises:
            ValueError: The set is factored, or some rounds gave the library no gradient.

        Examples:
            >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(2), feedback=bfw.Gradient())
            >>> trace = bfw.simulate(learner, bfw.LinearLosses([[1, 0], [0, 1], [1, 0]]))
            >>> abs(learner.certificate() - trace.regret) < 1e-12
            True
        """
        risk = 1 - checks.probability("level", level)
        if self.domain._factored is not None:
            raise ValueError(
                "a certificate needs the sum of all gradients, which is as large as the whole "
                "matrix: drop factored=True"
            )
        return certified_regret(self._player.prober.certificate, self.domain, self._geometry, risk)

    def _snapshot(self) -> dict[str, Any]:
        return {"fingerprint": self.domain._fingerprint(), **self._player.snapshot()}

    def _resume(self, state: dict[str, Any]) -> None:
        self.domain._require_fingerprint(state["fingerprint"])
        self._player.resume(state)

    @abstractmethod
    def _make_rule(self, start: Array) -> Rule: ...

    def _make_estimator(self, rule: Any) -> Estimator:
        return self._feedback._estimator(self._geometry, centred=self._horizon is None)

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        raise NotImplementedError

    def _choose_geometry(self) -> Geometry:
        return self.domain._euclidean

    def _choose_oracle(self) -> Any:
        return self.domain._oracle

    def _shrink(self) -> float:
        """Return the factor by which the set is scaled to hold the decision."""
        return 1.0

    def _repeats_points(self) -> bool:
        return False


class FixedHorizonLearner(OnlineLearner):
    """Moves in K_delta = c + (1 - delta/r)(K - c), so that every probe stays in K."""

    _horizon: int
    _handles_noise: ClassVar[bool] = False

    def _natural_share(self) -> float:
        """Return delta/r as the method's analysis sets it; Ding and Lavaei's delta is 1/T."""
        return 1 / (self._horizon * self._geometry.inner_radius)

    @property
    def _share(self) -> float:
        chosen = self._feedback._probe_share
        return min(self._natural_share(), 0.5) if chosen is None else chosen

    @property
    def _dim(self) -> int:
        """m, which step sizes divide by."""
        return max(self._geometry.dim, 1)

    def _shrink(self) -> float:
        name = type(self).__name__
        if self._feedback._noisy and not self._handles_noise:
            raise ValueError(
                f"{name} needs exact differences, but {self._feedback!r} is noisy feedback: "
                "use AdaptiveFrankWolfe"
            )
        if self._share == 1:
            raise ValueError(f"a probe_radius of 1 leaves {name} no room to move")
        return 1 - self._share
