"""Base classes for a set, a rule or a stream of your own, and checks of their contracts."""

from banditfw._core.lazy import exports as _exports

__all__, __getattr__, __dir__ = _exports(__name__)
