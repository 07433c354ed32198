"""Frank-Wolfe optimisation from bandit feedback.

The names in `__all__` are public. Every other module and name is private.
"""

import lazy_loader as _lazy

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
