"""Rows in pages of one shape, so that a new number of rows compiles nothing."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import padded
from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import Distance
from jaxcomp.host.threads import threaded_map

_PAGE_VALUES = 2**20
_MOST_PAGE_ROWS = 5376
_LARGE_PAGE = 12


def page_rows(x: Any) -> int:
    """How many rows make one compiled call of the search. Only an accelerator has a second size, for many rows."""
    size = int(np.clip(_PAGE_VALUES // x.shape[1] // 96 * 96, 96, _MOST_PAGE_ROWS))
    return size if on_cpu() or len(x) < _LARGE_PAGE * size // 2 else _LARGE_PAGE * size


def over_pages(function: Callable[..., Any], size: int, *arrays: Any) -> Iterator[Any]:
    """`function(rows in use, *pages)` for each `size` rows of the arrays, in order, as NumPy arrays.

    The last page is padded with zeros, so that all have one shape. Pages share the cores through Python's threads,
    which lose far less time than XLA's do over operations small enough to stay in cache.
    """
    rows = len(arrays[0])

    def apply(first: int) -> Any:
        pages = (padded(array[first : first + size], size) for array in arrays)
        return jax.tree.map(np.asarray, function(min(size, rows - first), *pages))

    return threaded_map(apply, range(0, max(rows, 1), size))


def joined(pages: Iterator[Any], rows: int) -> Any:
    """The results of `over_pages` end to end, without their padding."""
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[:rows], *pages)


def map_pages(function: Callable[..., Any], size: int, *arrays: np.ndarray) -> Any:
    """A compiled function of the arrays' rows, `size` of them at a time."""
    return joined(over_pages(lambda _, *pages: function(*pages), size, *arrays), len(arrays[0]))


def map_rows(function: Callable[..., Any], weights: Any, *arrays: np.ndarray, distance: Distance = "euclidean") -> Any:
    """`map_pages`, with pages small enough to be compared with all `weights` at once."""
    units, features = weights.shape
    values = max(units * (features if callable(distance) else 1), features)
    return map_pages(function, int(np.clip(_PAGE_VALUES // values, 16, 1008)) // 16 * 16, *arrays)
