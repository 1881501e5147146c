"""The compiled heart of the search over many rows.

Scores are laid out (units, rows), so that each SIMD lane follows one row and a minimum needs no shuffling.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import (
    Distance,
    distance_between,
    dot,
    split_missing,
    unit_length,
)
from jaxcomp.core.elements import get
from jaxcomp.core.loops import repeat, when
from jaxcomp.core.rows import chunk_rows
from jaxcomp.hints import barrier, one_kernel
from jaxcomp.search.dissimilarity import dissimilarities, negative_cosine
from jaxcomp.search.winner import as_integers, least, least_of_columns

GROUP = 16
"""A unit's place in its group rides in the last four bits of its score, so one minimum finds both."""

ROUNDINGS = 128
"""A safe bound on the error of a squared distance by dot products, in roundings of `|x|^2`."""

_MOST_DIRECT = 4  # Up to this many features, differences cost less than a matrix product.
_MOST_ON_ONE_CORE = 128  # With more features, a tile's product is large enough for XLA's threads to share.
_ACCELERATOR_TILE = 2**26  # Scores in memory at a time.

Searcher = Callable[[Float[Array, "rows features"]], tuple[list[Array], list[Array], Any]]
"""From a tile of rows to their best units, those units' scores, and the rows in doubt, if there can be any."""


def best_units(
    weights: Float[Array, "units features"],
    x: Float[Array, "rows features"],
    count: int,
    distance: Distance,
    live: Bool[Array, " units"] | None,
    missing: bool,
    used: Array | None = None,
) -> list[Int[Array, " rows"]]:
    """The best unit of each row, then the second best. Where only one unit is live, it is both.

    With `used`, `x` is one of several pages that share the cores, and only that many of its rows matter.
    """
    weights, x = jax.lax.stop_gradient((weights, x))
    found, doubtful = likely_units(weights, x, count, distance, live, missing, used)
    return found if doubtful is None else search_again(weights, x, distance, live, missing, found, doubtful)


def likely_units(
    weights: Array, x: Array, count: int, distance: Distance, live: Array | None, missing: bool, used: Array | None
) -> tuple[list[Int[Array, " rows"]], Bool[Array, " rows"] | None]:
    """`best_units` but for the rows that rounding leaves in doubt, which are marked, if there can be any."""
    spare = -len(weights) % GROUP
    padded = jnp.pad(weights, ((0, spare), (0, 0)), "edge")
    allowed = jnp.pad(jnp.ones(len(weights), bool) if live is None else live, (0, spare))
    barred = jnp.where(allowed, 0, jnp.inf).astype(weights.dtype)[:, None]
    # With missing values, a unit's length differs from row to row, so cosines are no distances on one sphere.
    metric = distance == "euclidean" or (distance == "cosine" and not missing)
    searcher = _by_products if metric and x.shape[1] > _MOST_DIRECT else _by_definition
    search = searcher(padded, barred, count, distance, missing)
    scores_of_row = len(padded) * (x.shape[1] if callable(distance) else 1)
    if on_cpu():
        size = min(len(x), _cached_rows(scores_of_row, used is None and x.shape[1] > _MOST_ON_ONE_CORE))
    else:
        tiles = -(-len(x) * scores_of_row // _ACCELERATOR_TILE)
        size = -(-len(x) // tiles)

    def add_tile(index: Array, results: Any) -> Any:
        # The last tile overlaps the one before it, since both slices are clamped alike.
        def insert(whole: Array, part: Array) -> Array:
            return jax.lax.dynamic_update_slice_in_dim(whole, part, index * size, 0, allow_negative_indices=False)

        found, _, doubtful = search(jax.lax.dynamic_slice_in_dim(x, index * size, size, allow_negative_indices=False))
        return jax.tree.map(insert, results, (found, doubtful))

    rows = len(x) if used is None else used
    empty = [jnp.zeros(len(x), jnp.int32)] * count, jnp.zeros(len(x), bool) if searcher is _by_products else None
    found, doubtful = jax.lax.fori_loop(0, (rows + size - 1) // size, add_tile, empty)
    return found, None if doubtful is None else doubtful & (jnp.arange(len(x), dtype=jnp.int32) < rows)


def _cached_rows(scores_of_row: int, all_cores: bool) -> int:
    """Few enough to stay in a CPU's cache, and never a power of 2, whose rows would share their cache sets."""
    return 48 * max(1, min(2**20 // scores_of_row // 48, 10)) if all_cores else 96


def _by_definition(weights: Array, barred: Array, count: int, distance: Distance, missing: bool) -> Searcher:
    columns = weights.T[:, :, None]

    def search(x: Array) -> tuple[list[Array], list[Array], None]:
        rows = barrier(x.T)
        if distance in ("cosine", "dot") and len(rows) > _MOST_DIRECT:
            filled, present = split_missing(rows)
            scores = dot(weights, filled)
            scores = -scores if distance == "dot" else negative_cosine(scores, dot(weights**2, present.astype(x.dtype)))
        else:
            scores = dissimilarities(rows[:, None], columns, distance, missing)
        if distance not in ("euclidean", "manhattan", "chebyshev"):
            return *rank(count, scores, barred, -least(scores)), None
        return *rank(count, scores, barred, jnp.zeros(len(x), x.dtype)), None

    return search


def _by_products(weights: Array, barred: Array, count: int, distance: Distance, missing: bool) -> Searcher:
    """By `|w|^2 - 2 w.x + |x|^2`, around the units' center."""
    if distance == "cosine":
        # A unit of length 0 is at right angles to every sample.
        barred += (weights == 0).all(1, keepdims=True).astype(barred.dtype)
        weights = unit_length(weights)
    center = weights.mean(0, keepdims=True)
    weights -= center
    factors = jnp.hstack([-2 * weights, weights**2]) if missing else -2 * weights
    barred = barred if missing else barred + jnp.square(weights).sum(1, keepdims=True)

    def search(x: Array) -> tuple[list[Array], list[Array], Array]:
        x = (unit_length(x) if distance == "cosine" else x) - center
        filled, present = split_missing(x) if missing else (x, x)
        lengths = jnp.square(filled).sum(1)
        products = dot(factors, (jnp.hstack([filled, present.astype(x.dtype)]) if missing else x).T)
        found, scores = one_kernel(functools.partial(rank, count))(products, barred, lengths)
        return found, scores, in_doubt(scores[-1], lengths)

    return search


def rank(
    count: int, scores: Float[Array, "units rows"], of_units: Float[Array, "units 1"], of_rows: Float[Array, " rows"]
) -> tuple[list[Array], list[Array]]:
    """The places of each row's `count` least sums of the three terms, and those sums. Signs are ignored."""
    if not on_cpu():
        return least_of_columns(count, scores + of_units + of_rows[None])
    scores = barrier(scores)
    units, rows = scores.shape
    integer = jnp.dtype(f"int{8 * scores.dtype.itemsize}")
    largest = jnp.iinfo(integer).max
    leading = largest - (GROUP - 1)
    inside, firsts = jnp.arange(GROUP, dtype=integer)[:, None], jnp.arange(0, units, GROUP, dtype=integer)[:, None]

    def group_minima(scores: Array, of_units: Array) -> Array:
        keys = as_integers(scores + of_units + of_rows[None]).reshape(-1, GROUP, rows)
        return barrier(((keys & leading) | inside[None]).min(1))

    def best_of(groups: Array, otherwise: Any) -> tuple[Array, Array]:
        key = least(groups) & leading
        place = least(jnp.where(groups & leading == key[None], firsts + (groups & (GROUP - 1)), largest))
        score = jax.lax.bitcast_convert_type(key, scores.dtype)
        return jnp.where(score < jnp.inf, place, otherwise), score

    groups = group_minima(scores, of_units)
    best, score = best_of(groups, 0)
    if count == 1:
        return [best.astype(jnp.int32)], [score]
    # Only the winner's group has a new minimum once the winner is gone.
    first = (best & -GROUP)[None]
    members = first + inside
    own = get(scores.ravel(), members * rows + jnp.arange(rows, dtype=integer)[None])
    rest = group_minima(own, jnp.where(members == best[None], jnp.inf, get(of_units[:, 0], members)))
    second, second_score = best_of(jnp.where(firsts == first, rest, groups), best)
    return [best.astype(jnp.int32), second.astype(jnp.int32)], [score, second_score]


def in_doubt(squared_distance: Array, squared_length: Array) -> Array:
    """Whether a sample is so near its unit, yet so far from the origin, that dot products may have misled."""
    return squared_distance < ROUNDINGS * jnp.finfo(squared_length.dtype).eps * squared_length


def search_again(
    weights: Array, x: Array, distance: Distance, live: Any, missing: bool, found: list[Array], doubtful: Array
) -> list[Array]:
    """Redo by differences the rows in doubt."""

    size = min(len(x), chunk_rows(1))

    def redo_all(again: Array, found: Array) -> Array:
        queue = jnp.argsort(~again, stable=True)

        def redo(block: Array, found: Array) -> Array:
            rows = jax.lax.dynamic_slice_in_dim(queue, block * size, size)
            distances = distance_between(get(x, rows)[None], weights[:, None], distance, missing)
            distances = distances if live is None else jnp.where(live[:, None], distances, jnp.inf)
            best = jnp.stack(least_of_columns(found.shape[1], distances)[0], axis=1)
            return found.at[rows].set(jnp.where(get(again, rows)[:, None], best, get(found, rows)), unique_indices=True)

        return repeat(0, (again.sum() + size - 1) // size, redo, found)

    def some_in_doubt(found: Array) -> Array:
        # A row that lies on its unit, as after a start from samples, cannot have a better one.
        again = doubtful & (jnp.abs(x - get(weights, found[:, -1])) > 4 * jnp.finfo(x.dtype).eps * jnp.abs(x)).any(1)
        return when(again.any(), functools.partial(redo_all, again), found)

    return list(when(doubtful.any(), some_in_doubt, jnp.stack(found, axis=1)).T)
