"""Faster ways to the models' results. Without them the library is the same, and slower. See `registry`."""

from jaxcomp.fast import batch, fields, gases, lissom, maps, own_rules, rbf, ring  # noqa: F401 (they enter their paths)
from jaxcomp.fast.registry import accelerated

__all__ = ["accelerated"]
