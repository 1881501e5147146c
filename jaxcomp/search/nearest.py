"""The nearest units of many rows, a tile of rows at a time, so that no rows-by-units array exists."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.arrays import float_dtype, has_nan, rounded_up
from jaxcomp.core.distances import Distance, distance_between
from jaxcomp.core.elements import get
from jaxcomp.core.rows import in_chunks
from jaxcomp.host.pages import joined, over_pages, page_rows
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
    missing: bool = True,
) -> Nearest:
    """Each row's one or two nearest units, as `(units, distances)`. Pure, so it works under `jit` and `vmap`.

    Center data that lies far from the origin first, or float32 drops its digits.

    Args:
        count: 1 for the winner, or 2 for the runner-up as well.
        distance: A name or a function, as in a map. `"dot"` picks the largest dot product, and since that is no
            distance, the Euclidean one is returned.
        live: Which units may win. By default all may.
        missing: False promises that `x` has no NaN, which saves time.

    >>> found = nearest(np.array([[0.0], [10.0], [1.0]]), np.array([[0.25]]), count=2)
    >>> found.units.tolist(), found.distances.tolist()
    ([[0, 2]], [[0.25, 0.75]])
    """
    weights, x = jnp.asarray(weights, float), jnp.asarray(x, float)
    if count not in (1, 2) or not weights.ndim == x.ndim == 2 or weights.shape[1] != x.shape[1]:
        raise ValueError(
            "nearest needs weights (units, features), rows (rows, features) and a count of 1 or 2; "
            f"got shapes {weights.shape} and {x.shape}, and a count of {count}"
        )
    return with_distances(weights, x, best_units(weights, x, count, distance, live, missing), distance, missing)


def nearest_in_pages(
    weights: Float[Any, "units features"],
    x: Float[Any, "rows features"],
    count: int = 1,
    distance: Distance = "euclidean",
    live: Bool[Any, " units"] | None = None,
    missing: bool = True,
    room: int = 0,
) -> Nearest:
    """`nearest` from the host, as NumPy arrays. Pages of rows share the cores, and no number of rows compiles again.

    Networks with the same `room`, a number of units at least their own, share the compiled search too.
    """
    x, weights = np.asarray(x, float_dtype()), np.asarray(weights, float_dtype())
    missing = missing and has_nan(x)
    slots = np.arange(rounded_up(max(len(weights), room), GROUP))
    allowed = (slots < len(weights)) & (True if live is None else np.take(np.asarray(live), slots, mode="clip"))
    padded = weights.take(slots, 0, mode="clip")

    def search(used: int, page: np.ndarray) -> Nearest:
        # Rows in doubt are rare, so the search that settles them is compiled only when one turns up.
        for careful in (False, True):
            found, doubtful = _search_page(padded, page, used, allowed, count, distance, missing, careful)
            if not (np.asarray(doubtful) & (np.asarray(found.distances)[:, -1] > 0)).any():
                break
        return found

    return joined(over_pages(search, page_rows(x), x), len(x))


def with_distances(weights: Array, x: Array, best: list[Array], distance: Distance, missing: bool) -> Nearest:
    """Distances are computed afresh, by differences, so they have the last word on the order of two units."""
    measured_by = "euclidean" if distance == "dot" else distance

    def measure(x: Array, units: Array) -> Array:
        return distance_between(x[:, None], get(weights, units), measured_by, missing)

    units = jnp.stack(best, axis=1)
    distances = in_chunks(measure, page_rows(x), x, units)
    if len(best) == 1 or distance == "dot":
        return Nearest(units, distances)
    swapped = distances[:, 1:] < distances[:, :1]
    return Nearest(*(jnp.where(swapped, pair[:, ::-1], pair) for pair in (units, distances)))


@functools.partial(jax.jit, static_argnums=(4, 5, 6, 7))
def _search_page(
    weights: Array, x: Array, used: Array, live: Array, count: int, distance: Distance, missing: bool, careful: bool
) -> tuple[Nearest, Any]:
    arguments = (weights, x, count, distance, live, missing, used)
    best, doubtful = (best_units(*arguments), None) if careful else likely_units(*arguments)
    return with_distances(weights, x, best, distance, missing), False if doubtful is None else doubtful
