"""banditfw inside Optuna, river and PyTorch. Each needs its extra, such as `banditfw[optuna]`."""

import lazy_loader as _lazy

__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
