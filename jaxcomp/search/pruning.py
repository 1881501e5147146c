"""An exact Euclidean search that skips the units which cannot win.

Rows are clustered once into 48 cells, each a ball with a center and a radius. If a whole ball lies on unit j's side
of the plane halfway between units j and k, then k wins none of its rows. Clustered or low-dimensional data leaves few
units to compare.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.core.arrays import rounded_up
from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import dot
from jaxcomp.core.elements import get, put
from jaxcomp.hints import barrier, one_kernel
from jaxcomp.host.memo import memo_of
from jaxcomp.host.threads import threaded_map
from jaxcomp.search.nearest import Nearest, nearest_in_pages, with_distances
from jaxcomp.search.ranking import GROUP, ROUNDINGS, in_doubt, rank, search_again

_LEAST_WORK = 2 * 10**9
"""Multiplications in a plain search, below which this one would not repay its compilation."""

_MOST_KEPT = 0.6  # With a larger share of candidates, the plain search is faster.
_CELLS, _SAMPLE = 48, 768
_CALLS = 8  # For each 2**17 rows: enough to share the cores, and few enough that their sums are cheap to add.


class Cells(NamedTuple):
    """Rows in tiles of one cell each, and the tiles in calls. Padding holds the number of rows as its index.

    The last cell, whose ball has no bound, takes the outliers.
    """

    centers: Float[np.ndarray, "cells features"]
    radii: Float[np.ndarray, " cells"]
    tiles: Int[np.ndarray, "calls tiles rows"]
    cell_of_tile: Int[np.ndarray, "calls tiles"]


class Candidates(NamedTuple):
    """The units as a product wants them, and each cell's candidates in groups, followed by a unit that never wins."""

    weights: Float[Array, "units features"]
    factors: Float[Array, "units features"]
    lengths: Float[Array, " units+1"]
    groups: Int[Array, "cells groups size"]
    group_counts: Int[Array, " cells"]


def pruned_two_nearest(weights: Float[Any, "units features"], x: Float[Array, "rows features"]) -> Nearest | None:
    """`nearest(weights, x, 2)` for rows without missing values, or None where pruning does not pay.

    The cells of `x` are kept for as long as it lives, so this suits rows that are searched again and again.
    """
    if (calls := _over_tiles(_two_nearest, weights, x, 2)) is None:
        return None
    found = Nearest(np.empty((len(x) + 1, 2), np.int32), np.empty((len(x) + 1, 2), x.dtype))
    for tiles, (units, distances) in zip(_cells_of(x).tiles, calls, strict=True):
        found.units[tiles], found.distances[tiles] = units, distances
    return Nearest(found.units[:-1], found.distances[:-1])


def pruned_sums(
    weights: Float[Any, "units features"], x: Float[Array, "rows features"], shares: Float[Any, " rows"]
) -> Float[np.ndarray, "units features+1"] | None:
    """The sum of the rows that each unit wins, times their shares, and then of the shares. Or None, as above."""
    calls = _over_tiles(_sums, weights, x, 1, shares)
    return None if calls is None else np.hstack(functools.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), calls))


def _over_tiles(kernel: Callable[..., Any], weights: Any, x: Array, count: int, *more: Any) -> Iterator[Any] | None:
    units, features = weights.shape
    if len(x) * units * (features + 8) < _LEAST_WORK or units < 4 * _CELLS or not on_cpu():
        return None
    cells = _cells_of(x)
    factors, lengths, possible = _possible_winners(weights, cells.centers, cells.radii, count)
    counts = np.count_nonzero(np.asarray(possible), axis=1)
    if counts[cells.cell_of_tile].mean() > _MOST_KEPT * units:
        return None
    size = GROUP * int(np.clip(256 // features, 2, 4 if units < 2048 else 8))
    groups = np.full((len(counts), rounded_up(units, size)), units, np.int32)
    groups[np.arange(groups.shape[1]) < counts[:, None]] = np.flatnonzero(possible) % units
    tables: Any = (
        weights,
        factors,
        lengths,
        groups.reshape(len(counts), -1, size),
        (-(-counts // size)).astype(np.int32),
    )
    candidates, more = jax.device_put((Candidates(*tables), more))

    def call(index: int) -> Any:
        return jax.tree.map(np.asarray, kernel(candidates, x, cells.tiles[index], cells.cell_of_tile[index], *more))

    return threaded_map(call, range(len(cells.tiles)))


def _cells_of(x: Array) -> Cells:
    return memo_of(x)("cells", lambda: _cluster_rows(np.asarray(x)))


def _cluster_rows(x: np.ndarray) -> Cells:
    centers = _spread_centers(x[np.random.default_rng(0).integers(len(x), size=_SAMPLE)])
    cell, distance = (column[:, 0] for column in nearest_in_pages(centers, x, missing=False))
    # A few outliers would widen their cell's ball for all its rows.
    usual = np.bincount(cell, distance, _CELLS) / np.maximum(np.bincount(cell, minlength=_CELLS), 1)
    cell = np.where(distance > 2 * usual[cell], _CELLS, cell).astype(np.uint8)
    members = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell, minlength=_CELLS + 1))[:-1])
    radii = np.array([*(distance[rows].max(initial=0) for rows in members[:-1]), np.inf], x.dtype)
    size = 96 if x.shape[1] > 128 else 192
    tiled = [np.append(rows, np.full(-len(rows) % size, len(x))).reshape(-1, size) for rows in members]
    tiles, owners = np.vstack(tiled), np.repeat(np.arange(len(tiled)), list(map(len, tiled)))
    calls = _CALLS * -(-len(x) // 2**17)
    # Empty tiles bring the count to one that suits any rows of this shape, so that they share the compiled calls.
    spare = rounded_up(len(x) // size + _CELLS + 1, calls) - len(tiles)
    tiles = np.pad(tiles, ((0, spare), (0, 0)), constant_values=len(x))
    owners = np.pad(owners, (0, spare), constant_values=owners[0])
    by_call = (a.reshape(-1, calls, *a.shape[1:]).swapaxes(0, 1).astype(np.int32) for a in (tiles, owners))
    return Cells(np.vstack([centers, centers[:1]]), radii, *by_call)


def _spread_centers(sample: np.ndarray) -> np.ndarray:
    """The means around rows that each lie farthest from those before, so that no cluster is left without one."""
    lengths = np.einsum("rf,rf->r", sample, sample)
    closest, owner = np.full(len(sample), np.inf), np.zeros(len(sample), int)
    for cell in range(_CELLS):
        pivot = closest.argmax()
        squared = lengths + lengths[pivot] - 2 * np.einsum("rf,f->r", sample, sample[pivot])
        owner, closest = np.where(squared < closest, cell, owner), np.minimum(squared, closest)
    groups = (sample[owner == cell] for cell in range(_CELLS))
    return np.array([rows.mean(0) if len(rows) else sample[0] for rows in groups])


@functools.partial(jax.jit, static_argnums=3)
def _possible_winners(weights: Array, centers: Array, radii: Array, count: int) -> tuple[Array, Array, Array]:
    """Factors and lengths, and the units not beaten throughout a cell's ball by the `count` nearest to its center."""
    lengths = jnp.square(weights).sum(1)[None]
    farther = lengths - 2 * dot(centers, weights.T)
    slack = ROUNDINGS * jnp.finfo(weights.dtype).eps * (lengths.max() + jnp.square(centers).sum(1, keepdims=True))
    least, rivals = jax.lax.top_k(-farther, count)
    beaten = jnp.ones(farther.shape, bool)
    for order in range(count):
        rival = rivals[:, order]
        between = jnp.sqrt(jnp.maximum(lengths + lengths.T[rival] - 2 * dot(weights[rival], weights.T), 0) + slack)
        beaten &= farther + least[:, order, None] > 2 * radii[:, None] * between + slack
    return -2 * weights, jnp.append(lengths, jnp.inf), ~beaten


@jax.jit
def _two_nearest(candidates: Candidates, x: Array, tiles: Array, cell_of_tile: Array) -> tuple[Array, Array]:
    def add_tile(index: Array, results: tuple[Array, Array]) -> tuple[Array, Array]:
        rows = x.at[get(tiles, index)].get(mode="clip")
        best = _best_in_tile(candidates, rows, get(cell_of_tile, index), 2)
        units, distances = with_distances(candidates.weights, rows, best, "euclidean", False)
        return put(results[0], index, units), put(results[1], index, distances)

    empty = jnp.zeros((*tiles.shape, 2), jnp.int32), jnp.zeros((*tiles.shape, 2), x.dtype)
    return jax.lax.fori_loop(0, jnp.count_nonzero(tiles[:, 0] < len(x)), add_tile, empty)


@jax.jit
def _sums(candidates: Candidates, x: Array, tiles: Array, cell_of_tile: Array, shares: Array) -> tuple[Array, Array]:
    def add_tile(index: Array, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        rows = x.at[get(tiles, index)].get(mode="clip")
        parts = shares.at[get(tiles, index)].get(mode="fill", fill_value=0)[:, None]
        best = _best_in_tile(candidates, rows, get(cell_of_tile, index), 1)[0]
        return sums[0].at[best].add(rows * parts), sums[1].at[best].add(parts)

    empty = jnp.zeros_like(candidates.weights), jnp.zeros_like(candidates.weights[:, :1])
    return jax.lax.fori_loop(0, jnp.count_nonzero(tiles[:, 0] < len(x)), add_tile, empty)


def _best_in_tile(candidates: Candidates, rows: Array, cell: Array, count: int) -> list[Int[Array, " rows"]]:
    """Rank one group of candidates after another, keeping the best units so far."""
    lengths = jnp.square(rows).sum(1)

    @one_kernel
    def merged(products: Array, units: Array, of_units: Array, of_rows: Array, found: Any, scores: Any) -> tuple:
        found, scores = list(found), list(scores)
        for place, score in zip(*rank(count, products, get(of_units, units)[:, None], of_rows), strict=True):
            unit = get(units, place)
            for order in range(count):
                better = score < scores[order]
                found[order], unit = jnp.where(better, unit, found[order]), jnp.where(better, found[order], unit)
                scores[order], score = jnp.minimum(score, scores[order]), jnp.maximum(score, scores[order])
        return found, scores

    def add_group(index: Array, best: tuple) -> tuple:
        units = get(candidates.groups.reshape(-1, size), cell * most + index)
        # A product copies its right operand, so that is the smaller one.
        products = barrier(dot(rows, candidates.factors.at[units].get(mode="clip").T)).T
        return merged(products, units, candidates.lengths, lengths, *best)

    _, most, size = candidates.groups.shape
    none = [jnp.zeros(len(rows), jnp.int32)] * count, [jnp.full(len(rows), jnp.inf, rows.dtype)] * count
    found, scores = jax.lax.fori_loop(jnp.int32(0), get(candidates.group_counts, cell), add_group, none)
    return search_again(candidates.weights, rows, "euclidean", None, False, found, in_doubt(scores[-1], lengths))
