"""Where a sweep keeps its results, so that any number of runs stays within memory."""

import tempfile
import threading
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import rounded_up
from jaxcomp.host.machine import memory

_SLAB_BYTES = 2**28


class Shelf:
    """Keeps arrays in memory up to a budget, and the rest in temporary files that the system pages in when read."""

    def __init__(self, budget: float | None = None) -> None:
        self._room = memory() / 8 if budget is None else budget
        self._free = np.empty(0, np.uint8)
        self._lock = threading.Lock()

    def keep(self, tree: Any) -> Any:
        with self._lock:
            return jax.tree.map(self._keep, tree)

    def _keep(self, array: np.ndarray) -> np.ndarray:
        self._room -= array.nbytes
        if self._room >= 0 or array.dtype.hasobject:
            return array.copy()  # A view would hold on to its whole batch.
        size = rounded_up(array.nbytes, 64)
        if size > len(self._free):
            with tempfile.TemporaryFile() as file:
                self._free = np.asarray(np.memmap(file, np.uint8, "w+", shape=max(size, _SLAB_BYTES)))
        kept = self._free[: array.nbytes].view(array.dtype).reshape(array.shape)
        self._free = self._free[size:]
        kept[...] = array
        return kept
