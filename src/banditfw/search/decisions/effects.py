"""Which variables matter, and by how much."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import value_draws
from banditfw.search.model.scales import spread_of
from banditfw.search.space.paths import levels_of, shifted

if TYPE_CHECKING:
    import pandas as pd

_N_LEVELS = 6
_N_LINES = 3  # for each variable, unless it has so many options that those would be too many points
_MAX_POINTS = 64
_N_DRAWS = 384
_SAMPLED_LINES = 1600  # the variables times the samples, so many variables get fewer samples


@dataclass(frozen=True)
class Effect:
    size: float
    low: float
    high: float
    matters: str  # "yes", "no" or "undecided"


def effects(posterior: Posterior, outcome: str, level: float) -> dict[str, Effect]:
    """Return for each variable the range of an outcome as it alone goes from end to end.

    That is a mean over lines through a few of the runs, so an effect counts too if it depends on
    the other variables.
    """
    names = posterior.layout.names
    if not posterior.is_deterministic(outcome):
        posterior.model(outcome)  # it names an outcome that is unknown
    posterior.require_rows(outcome)
    if not (posterior.is_deterministic(outcome) or spread_of(posterior, outcome)):
        return dict.fromkeys(names, Effect(0.0, 0.0, np.inf, "undecided"))  # nothing gives a scale
    anchors = _anchors(posterior)
    drawn = [_draw(posterior, outcome, anchors, j) for j in range(len(names))]
    sizes, contrasts = np.swapaxes(drawn, 0, 1)
    largest = sizes.max(axis=0)
    is_small = sizes < tuning.INFERENCE.negligible_effect * largest
    # Where nothing matters, one draw's wiggles are as large as another's, but go other ways.
    is_large = ~is_small & (contrasts > 0)
    are_sure = [x.mean(axis=1) > (1 + level) / 2 for x in (is_large, is_small)]
    verdicts = np.select(are_sure, ["yes", "no"], "undecided").tolist()
    size, low, high = np.quantile(sizes, [0.5, (1 - level) / 2, (1 + level) / 2], axis=1).tolist()
    return dict(zip(names, map(Effect, size, low, high, verdicts), strict=True))


def has_clear_effect(found: dict[str, Effect]) -> bool:
    return any(x.matters == "yes" for x in found.values())


def effects_frame(posterior: Posterior, outcome: str, level: float) -> "pd.DataFrame":
    import pandas as pd

    found = effects(posterior, outcome, level)
    return pd.DataFrame(map(vars, found.values()), pd.Index(list(found), name="variable"))


def _anchors(posterior: Posterior) -> Array:
    """Return settings that were run, from the best by the model to those that are rather poor."""
    primary, region = posterior.outcomes.primary, posterior.layout.whole
    if not posterior.can_predict(primary):
        return region.pool[:_N_LINES]
    inside = posterior.told_within(region)
    points = np.unique(posterior.points[inside if inside.any() else posterior.told], axis=0)
    means = posterior.model(primary).surrogate.predict(posterior.scaler.transform(points))[0]
    order = np.argsort(means.round(9), kind="stable")
    return points[order[np.arange(_N_LINES) * order.size // _N_LINES]]


def _draw(posterior: Posterior, outcome: str, anchors: Array, j: int) -> Array:
    """Draw an effect's size, and the contrast of a level that is clearly high with a low one."""
    system = posterior.layout.ranges
    levels = levels_of(system, j, _N_LEVELS, is_log=bool(system.log_share[j]))
    if system.log_share[j] == 0.5:
        levels = np.union1d(levels, levels_of(system, j, _N_LEVELS))
    levels = levels[np.linspace(0, levels.size - 1, min(levels.size, _MAX_POINTS)).astype(int)]
    anchors = anchors[: max(_MAX_POINTS // (levels.size + 1), 1)]
    own = anchors[:, j].clip(system.lower[j], system.upper[j])
    lines = np.c_[own, np.tile(levels, (len(anchors), 1))]
    points = shifted(anchors.repeat(lines.shape[1], axis=0), {j: lines.ravel()}, system)
    n_samples = max(_SAMPLED_LINES // len(system.names), 4)
    draws = value_draws(posterior, outcome, points.reshape(*lines.shape, -1), _N_DRAWS, n_samples)
    draws = np.ascontiguousarray(draws.T)  # by level, line and draw
    draws = np.where(np.isnan(draws), draws[:1], draws)  # a formula may have no value somewhere
    # An end that no run came near must not hide a clear difference between other levels.
    means, sds, each = draws.mean(axis=2), (draws - draws[:1]).std(axis=2), np.arange(len(lines))
    highest, lowest = (means - sds).argmax(axis=0), (means + sds).argmin(axis=0)
    contrasts = draws[highest, each] - draws[lowest, each]
    return np.nan_to_num([np.ptp(draws, axis=0), contrasts]).mean(axis=1)
