"""The ask-and-tell conversation that the learners which estimate gradients share."""

from abc import abstractmethod
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.randomness import make_stream
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker
from banditfw._core.types import Array, Seed
from banditfw.feedback.kind import Feedback, probing_of
from banditfw.feedback.monitor import make_monitor
from banditfw.feedback.prober import Prober
from banditfw.feedback.two_point import TwoPoint
from banditfw.online.player import Player, Rule, Terms
from banditfw.online.query import Query
from banditfw.online.region import make_region
from banditfw.sets.domain import Domain
from banditfw.sets.geometry import Geometry
from banditfw.sets.view import SetView


class Learner(Configured, Asker[Query]):
    """Decides round after round, and plays only feasible points."""

    domain: Domain
    """The feasible set."""

    _default_feedback: ClassVar[type[Feedback]] = TwoPoint
    _horizon: int | None = None

    def __init__(
        self,
        domain: Domain,
        feedback: Feedback | None,
        x0: ArrayLike | None,
        seed: Seed,
        **settings: Any,
    ) -> None:
        self.domain, self._set = domain, SetView(domain)
        if feedback is None:
            feedback = self._default_feedback()
        checks.instance("feedback", feedback, Feedback, "a kind of feedback such as TwoPoint()")
        self._feedback, self._probing = feedback, probing_of(feedback)
        self._settings = {"domain": domain, **settings, "feedback": feedback}
        self._geometry = geometry = self._choose_geometry()

        shrink = self._shrink()
        start = shrink * geometry.chart.coordinates(self._set.start(x0))
        estimator = self._probing.estimator(geometry, centred=self._horizon is None)
        monitor = make_monitor(active=estimator.n_points > 1 and not self._probing.noisy)
        self._stream = make_stream(seed)
        prober = Prober(estimator, geometry, monitor, self._stream, shrink)
        region = make_region(self._choose_oracle(), geometry, shrink)
        terms = Terms(
            domain.shape,
            self._set.labels,
            self._probing.gradients,
            self._horizon,
            self._repeats_points(),
        )
        self._seat(Player(self._make_rule(start), region, prober, terms))

    @property
    def x(self) -> Array:
        """The current decision, as a copy.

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

    def tell(self, ticket: Query | int, value: ArrayLike) -> None:
        """Close a ticket with its readings, and learn from them.

        Args:
            ticket: An open ticket, or its id.
            value: The loss at each of its points; with `Gradient()`, the gradient at its point.

        Raises:
            ValueError: The ticket is not open, or a reading is not finite, or their number is
                wrong. Nothing has changed.
            TypeError: A reading is not a number. Nothing has changed.
        """
        self._player.tell(ticket, value)

    def discard(self, ticket: Query | int) -> None:
        """Give up an open ticket. It uses up no horizon."""
        self._player.discard(ticket)

    def _seat(self, player: Player) -> None:
        self._player, self._ledger = player, player.ledger

    def _snapshot(self) -> dict[str, Any]:
        return {"fingerprint": self._set.fingerprint(), **self._player.snapshot()}

    def _resume(self, state: dict[str, Any]) -> None:
        self._set.require_fingerprint(state["fingerprint"])
        self._player.resume(state)

    @abstractmethod
    def _make_rule(self, start: Array) -> Rule: ...

    def _choose_geometry(self) -> Geometry:
        return self._set.euclidean

    def _choose_oracle(self) -> Any:
        return self._set.oracle

    def _shrink(self) -> float:
        """Return the factor by which the set is scaled to hold the decision."""
        return 1.0

    def _repeats_points(self) -> bool:
        return False


def player_of(learner: Learner) -> Player:
    return learner._player  # noqa: SLF001, kept off the public class
