"""The acquisition function: expected improvement, times the probability of feasibility."""

import math
from dataclasses import replace

import moocore
import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.hypervolume import FrontExtent, Hypervolume
from banditfw.search.acquisition.score import LocationPrior, LogImprovement, Score, rank_points
from banditfw.search.gp.process import Surrogate
from banditfw.search.model.outputs import GoalModels, Term
from banditfw.search.model.posterior import Posterior
from banditfw.search.space.region import Region


class Acquisition:
    """The acquisition function of a batch.

    It fantasizes the trials that are pending. It also fantasizes the `unobservable` points, where
    runs failed or were given up, so that their uncertainty attracts no trial.
    """

    def __init__(
        self,
        posterior: Posterior,
        goals: GoalModels,
        region: Region,
        unobservable: Array,
        rng: Generator,
    ) -> None:
        self._scaler, self._rng = posterior.scaler, rng
        self._region = self._whole = region
        self._goals = self._observed = goals.at_mean_baseline()
        self._feasibilities, self._pool, self._n_seen = posterior.feasibilities, region.pool, 0
        self._n_kept, self._extent = 3 * tuning.BATCH.n_screened + len(posterior.rows), None
        self._n_limits = len(posterior.limits)
        known = posterior.points[posterior.told_within(region)]
        losses = self._observed.losses(self._scaler.transform(known))
        is_feasible = self._is_feasible(known)
        ranks = np.full(len(known), np.inf)
        ranks[is_feasible] = moocore.pareto_rank(losses[is_feasible])
        self._anchors = known[np.argsort(ranks)[: max(tuning.BATCH.n_starts, np.sum(ranks == 0))]]
        self._losses, self._best = losses[is_feasible], known[ranks == 0]
        self._worst = self._observed.losses(self._scaler.transform(posterior.points)).max(axis=0)
        if not posterior.outcomes.has_plain_goal:
            self._extent = FrontExtent(posterior, self._observed, region, self._anchors, rng)
            self._anchors = np.vstack([self._anchors, self._extent.ends])
        if len(unobservable):
            self._goals = self._goals.fantasize(self._scaler.transform(unobservable))

    def narrow(self, region: Region) -> None:
        """Go on in a part of the region. The incumbent stays that of the whole."""
        if region is self._region:
            return
        self._region, self._pool = region, region.pool
        settled = [x for x in map(region.repair, self._anchors) if x is not None]
        self._anchors = np.reshape(settled, (-1, self._anchors.shape[1]))

    def ranked(self, pending: list[Array], *, explores: bool = False) -> Array:
        """Return feasible points, the most promising first.

        `pending` only grows from one call to the next. A trial that `explores` has no prior on the
        optimum.
        """
        region = self._region
        if len(new := np.array(pending[self._n_seen :])):
            self._n_seen, scaled = len(pending), self._scaler.transform(new)
            counts = self._whole.contains(new, True) & self._is_feasible(new)
            self._losses = np.vstack([self._losses, self._observed.losses(scaled)[counts]])
            self._goals = self._goals.fantasize(scaled)
            self._feasibilities = [
                replace(h, model=h.model.fantasize(scaled)) for h in self._feasibilities
            ]
        prior = [self._location_prior()] if len(self._best) and not explores else []
        # A run that fails teaches nothing of the goals, so the chance of success counts twice.
        chances = self._feasibilities + self._feasibilities[self._n_limits :]
        score = Score([self._improvement(explores=explores), *prior, *chances], self._scaler)
        ranked = rank_points(score, region, self._pool, self._anchors, self._rng)
        # A batch on a long list goes on with its best part, and with as many others.
        if region.listed and self._pool is region.pool:
            head, tail = np.split(ranked, [self._n_kept + len(pending)])
            others = self._rng.permutation(tail)[: 3 * tuning.BATCH.n_screened]
            self._pool = np.vstack([head, others])
        return ranked

    def _improvement(self, *, explores: bool) -> Term:
        if self._extent is None:
            return LogImprovement(self._goals.models[0], self._losses.min(initial=self._worst[0]))
        box = self._extent.box(self._losses, self._worst)
        # Exploring alone strays to the corners, and exploiting alone misses parts of the front.
        inflation = tuning.BATCH.exploration if explores else 1.0
        return Hypervolume(self._goals, self._losses, box, inflation)

    def _location_prior(self) -> Term:
        """Return a normal prior on the optimum, about the middle of the best settings so far.

        The posterior is widest at the corners, which would otherwise draw most trials. Distance is
        in length scales, so a narrow peak is searched closely.
        """
        rates = [x.squared_rate for x in self._observed.models if isinstance(x, Surrogate)]
        weight = tuning.BATCH.locality * max(rates, default=0) / self._scaler.n_chosen
        centre = self._scaler.transform(self._best).mean(axis=0, keepdims=True)
        weights = np.where(self._scaler.coordinates.unordered, 0.0, weight)
        return LocationPrior(centre, self._observed.input_warp, weights)

    def _is_feasible(self, points: Array) -> Mask:
        scaled = self._scaler.transform(points)
        chances = (feasibility.probability(scaled) for feasibility in self._feasibilities)
        return math.prod(chances, start=np.ones(len(points))) >= 0.5
