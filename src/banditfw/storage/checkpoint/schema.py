"""Every name under which state is stored, beside the place in memory that holds it.

The names on the left are in users' files: to change one, raise `VERSION` and add a migration. The
paths on the right lead into an object's snapshot, and follow the code. Settings are stored under
the names of the constructors' arguments, so a change of those needs a migration too.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

VERSION = 11


class Record(NamedTuple):
    """A tuple, or with `many` a list of them, whose entries are stored under these names."""

    path: str
    names: tuple[str, ...]
    many: bool = False


Fields = Mapping[str, str | Record]


def _filter(path: str) -> Fields:
    """Return the fields of a Kalman filter. A symmetric matrix has none for its columns."""
    return {
        "rows' factors": f"{path}/left rows",
        "rows' counts": f"{path}/left counts",
        "rows' priors and inflation": f"{path}/left shared",
        "columns' factors": f"{path}/right rows",
        "columns' counts": f"{path}/right counts",
        "columns' priors and inflation": f"{path}/right shared",
        "factors' weights": f"{path}/regression",
        "filter's totals": f"{path}/totals",
    }


# A learner or an allocator has those of its kind's fields that its rule uses.
LEARNER: Fields = {
    "centre and ranges": "fingerprint",
    "rounds": "rounds",
    "next ticket": "tickets/next_id",
    "open tickets": Record(
        "tickets/open", ("id", "shape", "points", "anchor", "directions", "share"), many=True
    ),
    "decision": "memory/x",
    "start": "memory/start",
    "sum of gradients": "memory/gradient_sum",
    "sum of anchors": "memory/anchor_sum",
    "gradients' norm": "memory/root_sum_squares",
    "target": "memory/target",
    "average of the targets": "memory/average",
    "gain and line search": "memory/step.state",
    "remembered gradient": "memory/remembered",
    "cycle's signs": "memory/signs",
    "memory's weight and next row": "memory/fit",
    "certificate's gradients": "memory/certificate.gradient_sum",
    "certificate's mean point": "memory/certificate.mean",
    "certificate's sums": "memory/certificate.sums",
    "decision with its spare factors": "memory/with_spares",
    "farthest distance": "memory/reach",
    **_filter("memory/entry_steps/filter"),
    "step size": Record(
        "memory/entry_steps/steps",
        (
            "sums",
            "first slopes",
            "slopes",
            "distances",
            "farthest",
            "change",
            "ceiling",
            "overshot",
            "exploded",
        ),
    ),
    "steps on entries": Record(
        "memory/entry_steps/own",
        ("last point", "step size", "longest", "slope on the diagonal", "rounds", "entries"),
    ),
    "guard of the gradients": "memory/guard.state",
    "level of the losses": "memory/level",
    "last two losses": "memory/recent",
    "tally of readings": "memory/monitor",
    "probes' generator": "memory/random",
    "perturbations' generator": "memory/stream.counter",
}

LINEAR_BANDIT: Fields = {
    "centre and ranges": "fingerprint",
    "next ticket": "next_id",
    "open tickets": Record("open", ("id", "points"), many=True),
    "features": "memory/features",
    "generator": "memory/random",
    "moments": "memory/moments",
    "posterior mean": "memory/mean",
    "posterior root": "memory/root",
    "values' origin and unit": "memory/units",
    "noise and next fit": "memory/fit",
    "posterior variances": "memory/variances",
    "excesses": "memory/excess",
    "excesses' squares": "memory/excess_squares",
    "excesses are heeded": "memory/heeds",
    "rounds without and with parts": "memory/rounds",
    "first rows": "memory/opening",
    "first rows kept": "memory/n_kept",
    "change detector": "memory/detector",
    "parts' counts": "memory/parts.counts",
    "parts' means": "memory/parts.means",
    "parts' squares": "memory/parts.squares",
    "parts' excesses": "memory/parts.excesses",
    "parts' tally of excesses": "memory/parts.tally",
    "parts' cumulative sums": "memory/parts.drifts",
    "parts doubted": "memory/parts.was_reset",
    "parts' prior and noise": "memory/parts.pool",
}

ALLOCATOR: Fields = {
    "next ticket": "tickets/next_id",
    "open tickets": Record("tickets/open", ("id", "arm", "unit"), many=True),
    "draws": "memory/evidence.draws",
    "draws by arm": "memory/evidence.counts",
    "narrowing": "memory/evidence.widths",
    "measured noise": "memory/evidence.noise",
    "next review of the noise": "memory/next_measurement",
    "sums": "memory/evidence.sums",
    "means": "memory/evidence.means",
    "values by arm": "memory/evidence.moments.n",
    "running means": "memory/evidence.moments.average",
    "sums of squares": "memory/evidence.moments.squares",
    "standard deviations": "memory/evidence.moments.sd",
    "sums of cubes": "memory/evidence.cubes",
    "scores": "memory/scores",
    "vertex": "memory/vertex",
    "sum of vertices": "memory/vertex_sum",
    "next call of the oracle": "memory/next_vertex",
    "waves' first and next tickets": "waves/edges",
    "wave, arm, count, mean and squares": "waves/cells",
    "arms short of values": "memory/n_short",
    "covariance": "memory/bounds.covariance",
    "whitened design points": "memory/bounds.q",
    "design metric": "memory/bounds.metric",
    "opening arms": "memory/bounds.initial",
    "arms' shares": "memory/bounds.shares",
    "arms' worth": "memory/bounds.worth",
    "planned draws": "memory/bounds.plan",
    "third phase's shares": "memory/bounds.third_phase.shares",
    "third phase's worth": "memory/bounds.third_phase.worth",
}

_WAVE = "id", "shares", "assigned"
SPLIT_TEST: Fields = {
    "arms": Record("arms", ("labels", "lower", "upper", "retired")),
    "next ticket": "next_id",
    "open tickets": Record("open", _WAVE, many=True),
    "told waves": Record("told", (*_WAVE, "shares used", "counts", "means", "squares"), many=True),
}

STRATUM_ALLOCATION: Fields = {  # studies store these too
    "shares": "memory/shares",
    "inverse root costs": "memory/per_cost",
    "capacities": "memory/capacity",
    "issued": "memory/issued",
    "weights issued": "memory/credit",
    "rates": "memory/rates",
    "values by stratum": "memory/moments.n",
    "running means": "memory/moments.average",
    "sums of squares": "memory/moments.squares",
    "standard deviations": "memory/moments.sd",
    "generator": "memory/stream.counter",
}

PLAN = {  # studies store these two as well
    "predictors' means": "centres",
    "allocations": "allocations",
    "stratum taken whole": "whole",
    "by size": "by_size",
    "budget": "budget",
    "earlier budgets": "earlier_budgets",
    "added at random": "n_random",
    "added otherwise": "n_known",
}
AUDIT = {
    "units": "units",
    "books": "books",
    "whole": "n_whole",
    "rest's book": "rest_book",
    "rest": "n_rest",
    "excluded book": "excluded_book",
    "excluded": "n_excluded",
    "extensions": "n_extensions",
}

_DRAWS: Fields = {
    "next ticket": "next_id",
    "outcomes": "draws/outcomes",
    "draws' ids": "draws/ids",
    "draws' strata": "draws/strata",
    "draws' weights": "draws/weights",
    "draws' units": "draws/units",
    "draws' statuses": "draws/statuses",
    "told values": "draws/values",
}

SAMPLER: Fields = {
    **_DRAWS,
    **STRATUM_ALLOCATION,
    "frame": Record("undrawn", ("units", "sizes", "starts")),
    "plan": Record("plan", tuple(PLAN)),
    "rows of the frame": "frame",
    "predictors": "predictors",
    "capitals": "sequence/capitals",
    "standing means": Record("sequence/standing", ("first", "last")),
    "outcomes of bets": Record("sequence/outcomes", ("n", "mean", "squares", "sd")),
    "unsettled bets": Record(
        "sequence/unsettled",
        ("stratum", "weight", "offset", "gain", "least", "most", "ticket", "outcome"),
        many=True,
    ),
}

OPTIMIZER: Fields = {
    "centre and ranges": "fingerprint",
    "entropy": "entropy",
    "current setting": "current",
    "retired": "retired",
    "revisions": Record("revisions", ("problem", "next ticket", "changes"), many=True),
    "next ticket": "next_id",
    "trials": "trials",  # by columns, under the keys of `TrialRecord.stored`
}

COMPLETER: Fields = {
    "users": "users",
    "items": "items",
    "headings": "headings",
    "limits": Record("limits", ("radius", "max rank", "ratings since")),
    "rated": "rated",
    "extreme ratings": "extremes",
    "units": Record("units", ("items' sums", "differ", "ratings", "next look")),
    **_filter("filter"),
    "factors' generator": "random",
}

_BY_CLASS = {
    "banditfw.LinearBandit": LINEAR_BANDIT,
    "banditfw.MatrixCompleter": COMPLETER,
    "banditfw.MonetaryUnitSampler": {**_DRAWS, "audit": Record("audit", tuple(AUDIT))},
    "banditfw.Optimizer": OPTIMIZER,
    "banditfw.SplitTest": SPLIT_TEST,
    "banditfw.StratifiedSampler": SAMPLER,
    "banditfw.UCBFrankWolfe": ALLOCATOR,
    "banditfw.baselines.ThreePhaseAllocator": ALLOCATOR,
}


def fields_of(public_name: str) -> Fields:
    return _BY_CLASS.get(public_name, LEARNER)


def to_stored(fields: Fields, snapshot: dict[str, Any]) -> dict[str, Any]:
    """Give a snapshot its stored names. Raise `LookupError` for state that the schema lacks."""
    names = {_path(field): name for name, field in fields.items()}

    def walk(prefix: str, branch: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in branch.items():
            if name := names.get(prefix + key):
                yield name, _convert(fields[name], value, lambda k, x: dict(zip(k, x, strict=True)))
            elif isinstance(value, dict):
                yield from walk(f"{prefix}{key}/", value)
            elif value is not None:
                raise LookupError(f"the schema has no name for {prefix}{key}")

    return dict(walk("", snapshot))


def to_held(fields: Fields, stored: dict[str, Any]) -> dict[str, Any]:
    snapshot: dict[str, Any] = {}
    for name, value in stored.items():
        if name not in fields:
            raise ValueError(f"it holds {name!r}, which this release does not know")
        *parents, key = _path(fields[name]).split("/")
        branch = snapshot
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[key] = _convert(fields[name], value, lambda names, x: [x[k] for k in names])
    return snapshot


def _path(field: str | Record) -> str:
    return field if isinstance(field, str) else field.path


def _convert(field: str | Record, value: Any, one: Any) -> Any:
    if isinstance(field, str) or value is None:
        return value
    return [one(field.names, x) for x in value] if field.many else one(field.names, value)
