"""The length of a Frank-Wolfe step on a quadratic."""

from banditfw._core.compiled import shared


@shared
def exact_step(descent: float, curvature: float) -> float:
    """Return the s in [0, 1] that minimises curvature s^2 / 2 - descent s; never 0/0."""
    if descent <= 0:
        return 0.0
    return 1.0 if descent >= curvature else descent / curvature
