"""Warnings, and why a learner has nothing to ask."""

import inspect
import warnings


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("banditfw."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


class Waiting(RuntimeError):
    """Nothing can be asked until an open ticket is told or discarded.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(2), horizon=1, lipschitz=1.0)
        >>> query = learner.ask()
        >>> try:
        ...     learner.ask()
        ... except bfw.Waiting:
        ...     learner.tell(query, [0.2, 0.1])
    """


class Finished(RuntimeError):
    """Nothing is left to ask: the horizon, the budget or the frame is used up.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(2), horizon=1, lipschitz=1.0)
        >>> learner.tell(learner.ask(), [0.2, 0.1])
        >>> try:
        ...     learner.ask()
        ... except bfw.Finished as reason:
        ...     print(reason)
        the horizon of 1 is used up
    """
