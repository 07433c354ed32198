"""Frank-Wolfe optimisation from bandit feedback.

The names in `__all__` are public. Every other module and name is private.
"""

from banditfw._core.lazy import exports as _exports

__version__ = "0.1.0"
__all__, __getattr__, __dir__ = _exports(__name__)
