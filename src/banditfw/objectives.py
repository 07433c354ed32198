"""Losses of the proportions of draws, for `UCBFrankWolfe`."""

from banditfw._core.lazy import exports as _exports

__all__, __getattr__, __dir__ = _exports(__name__)
