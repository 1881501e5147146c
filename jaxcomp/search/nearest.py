"""The winners of many rows, a tile at a time, so that no rows-by-units array exists."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.distances import Distance, distance_between
from jaxcomp.data.encoding import float_dtype
from jaxcomp.hints import get
from jaxcomp.host.pages import joined, over_pages, page_rows, rounded_up
from jaxcomp.search.ranking import GROUP, best_units, likely_units


class Nearest(NamedTuple):
    """For each row, its best units in order, and its distance to each."""

    units: Int[Any, "rows count"]
    distances: Float[Any, "rows count"]


def nearest(
    weights: Float[Any, "units features"],
    x: Float[Any, "rows features"],
    count: int = 1,
    distance: Distance = "euclidean",
    live: Bool[Any, " units"] | None = None,
    gaps: bool | None = None,
    room: int = 0,
) -> Nearest:
    """Each row's one or two best live units, as NumPy arrays. A new number of rows compiles nothing.

    This runs on the host; under `jit`, use `winners`. Center data that lies far from the origin first, or float32
    drops its digits. `gaps` says whether `x` holds NaN, if that is known. Networks with the same `room`, a number of
    units at least their own, share their compiled search.

    >>> found = nearest(np.array([[0.0], [10.0], [1.0]]), np.array([[0.25]]), count=2)
    >>> found.units.tolist(), found.distances.tolist()
    ([[0, 2]], [[0.25, 0.75]])
    """
    x, weights = np.asarray(x, float_dtype()), np.asarray(weights, float_dtype())
    gaps = has_nan(x) if gaps is None else gaps
    slots = np.arange(rounded_up(max(len(weights), room), GROUP))
    allowed = (slots < len(weights)) & (True if live is None else np.take(live, slots, mode="clip"))
    padded = weights.take(slots, 0, mode="clip")

    def search(used: int, page: np.ndarray) -> Any:
        # Rows in doubt are rare, so the search that settles them is compiled only when one turns up.
        for careful in (False, True):
            *found, doubtful = map(
                np.asarray, _search_page(padded, page, used, allowed, count, distance, gaps, careful)
            )
            if not (doubtful & (found[1][:, -1] > 0)).any():
                break
        return found

    return in_order(Nearest(*joined(over_pages(search, page_rows(x), x), len(x))))


def in_order(found: Nearest) -> Nearest:
    """Distances are computed afresh, by differences, so they have the last word on the order. Sorts in place."""
    swapped = np.flatnonzero(found.distances[:, -1] < found.distances[:, 0])
    for array in found:
        array[swapped] = array[swapped, ::-1]
    return found


def winners(
    weights: Float[Array, "units features"],
    x: Float[Array, "rows features"],
    distance: Distance = "euclidean",
    live: Bool[Array, " units"] | None = None,
    gaps: bool = False,
) -> Int[Array, " rows"]:
    """Each row's winner. Pure, so it works under `jit` and `vmap`."""
    return best_units(weights, jnp.asarray(x), 1, distance, live, gaps)[0]


def has_nan(x: np.ndarray) -> bool:
    return bool(x.size and np.isnan(x.min()))


@functools.partial(jax.jit, static_argnums=(4, 5, 6, 7))
def _search_page(
    weights: Array, x: Array, used: Array, live: Array, count: int, distance: Distance, gaps: bool, careful: bool
) -> tuple[Array, Array, Any]:
    arguments = (weights, x, count, distance, live, gaps, used)
    found, doubtful = (best_units(*arguments), None) if careful else likely_units(*arguments)
    units = jnp.stack(found, axis=1)
    distances = distance_between(x[:, None], get(weights, units), distance, gaps)
    return units, distances, False if doubtful is None else doubtful
