"""The fast paths of the ring."""

import dataclasses
import functools
from typing import Any

from jaxtyping import Array

from jaxcomp.core.replaceable import replacing
from jaxcomp.fast.registry import fast_path
from jaxcomp.hints import LONG_ARRAYS, as_kernel
from jaxcomp.models.ring import TSPRing
from jaxcomp.models.ring.layout import Layout


@fast_path("winner", "pulled")
class KernelRing(TSPRing):
    """The model's own loops over the cities, each as one kernel. A subclass might use what a kernel cannot hold."""

    @replacing(LONG_ARRAYS)
    def show_all(self, *arguments: Any) -> tuple[Array, Array, Array]:
        return as_kernel(functools.partial(super().show_all, *arguments))

    @replacing(LONG_ARRAYS)
    def _shuffled(self, partners: Array, count: Array) -> Array:
        return as_kernel(functools.partial(super()._shuffled, partners, count))


@fast_path("measure", "report")
class SharedRing(TSPRing):
    """Problems of like size share their compiled code, since `report` measures the caller's cities on the host."""

    def essentials(self, data: Layout) -> Layout:
        return dataclasses.replace(data, given=None)
