"""Shortest paths along a lattice, where each edge is as long as the distance between its units' weights.

Neighbors need no search. For other pairs, one vector lane for each source runs Bellman-Ford, up and down the units.
A pass covers only the band of units that can still shorten a wanted path, so a large map is never swept whole.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.distances import Distance, compiled_distance
from jaxcomp.core.lattice import Lattice
from jaxcomp.hints import barrier, entry, get, one_kernel, put
from jaxcomp.host.pages import padded, rounded_up
from jaxcomp.search.winner import as_integers, least

_LANES = 128
_TARGETS = 8  # For each lane. A source with more takes several lanes.
_ROOM = 256  # Lattices are padded to a multiple of so many units, so that they share their compiled search.


def path_lengths(
    lattice: Lattice, diagonal: bool, weights: np.ndarray, distance: Distance, first: np.ndarray, second: np.ndarray
) -> tuple[Float[np.ndarray, " pairs"], Bool[np.ndarray, " pairs"]]:
    """The length of the shortest path between each pair of units, and whether it takes more than one edge."""
    keys = np.minimum(first, second).astype(np.int64) * lattice.units + np.maximum(first, second)
    keys, pair_of_row = _distinct(keys, lattice.units**2)
    sources, targets = np.divmod(keys, lattice.units)
    table = lattice.neighbors(diagonal)[0]
    edges = edge_lengths(weights, table, distance)
    slots = table.take(sources, 0) == targets[:, None]
    apart = ~slots.any(1) & (sources != targets)
    lengths = np.where(sources != targets, edges[sources, slots.argmax(1)], 0)
    if apart.any():
        # A loop over single units belongs on a CPU, wherever training ran.
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            lengths[apart] = _search(table, edges, sources[apart], targets[apart])
    return lengths.take(pair_of_row), apart.take(pair_of_row)


def _distinct(keys: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse. Marking a table is faster than sorting, where one as large as the keys will do."""
    if bound > 64 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen, places = np.zeros(bound, bool), np.empty(bound, np.int32)
    seen[keys] = True
    distinct = np.flatnonzero(seen)
    places[distinct] = np.arange(len(distinct))
    return distinct, places.take(keys)


def _search(table: np.ndarray, edges: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Deal pairs, sorted by source, to lanes. Spare places ask for the path from a unit to itself."""
    slots = (np.arange(len(sources)) - np.searchsorted(sources, sources)) % _TARGETS
    lanes = np.cumsum(slots == 0) - 1
    origins = np.full(rounded_up(lanes[-1] + 1, _LANES), sources[-1], np.int32)
    origins[lanes] = sources
    wanted = np.repeat(origins[None], _TARGETS, axis=0)
    wanted[slots, lanes] = targets
    reach = np.int32((table - np.arange(len(table))[:, None]).max())
    groups = (slice(first, first + _LANES) for first in range(0, len(origins), _LANES))
    units, room = np.int32(len(table)), rounded_up(len(table), _ROOM)
    table, edges = padded(table, room), padded(edges, room)
    found = [_relax(table, edges, units, reach, origins[group], wanted[:, group]) for group in groups]
    return np.hstack(found)[slots, lanes]


def edge_lengths(weights: np.ndarray, table: np.ndarray, distance: Distance) -> Float[np.ndarray, "units most"]:
    """From each unit to those in its row of a table of neighbors."""

    def to(others: np.ndarray) -> Any:
        if distance != "euclidean":
            return compiled_distance(weights, weights.take(others, 0), distance)
        # The usual case spares a first call one compilation.
        gaps = weights.take(others, 0) - weights
        return np.sqrt(np.einsum("uf,uf->u", gaps, gaps))

    return np.maximum(np.stack([to(others) for others in table.T], axis=1), 0)


@jax.jit
@one_kernel
def _relax(
    table: Int[Array, "room most"],
    edges: Float[Array, "room most"],
    units: Array,
    reach: Array,
    origins: Int[Array, " lanes"],
    wanted: Int[Array, "targets lanes"],
) -> Float[Array, "targets lanes"]:
    """`reach` is the largest difference between the numbers of two neighbors."""
    room, most = table.shape
    unchanged = (units, jnp.int32(-1))

    def sweep(carry: tuple) -> tuple:
        lengths, _, longest, (low, high), margin, upward = carry
        low, high = jnp.maximum(low - margin, 0), jnp.minimum(high + margin, units - 1)

        def visit(index: Array, carry: tuple) -> tuple:
            lengths, (lowest, highest) = carry
            unit = jnp.where(upward, index, low + high - index)
            old = get(lengths, unit)

            def shorten(slot: Array, best: Array) -> Array:
                slot = jnp.int32(slot)
                length = get(lengths, entry(table, unit, slot)) + entry(edges, unit, slot)
                return jnp.minimum(best, as_integers(length))

            new = jax.lax.fori_loop(0, most, shorten, as_integers(old), unroll=most <= 8)
            new = barrier(new)
            # A path as long as the longest wanted one is no part of any.
            matters = least(barrier(new - jnp.minimum(as_integers(old), longest))) < 0
            new, matters = barrier((new, matters))
            lowest = jnp.where(matters, jnp.minimum(lowest, unit), lowest)
            highest = jnp.where(matters, jnp.maximum(highest, unit), highest)
            # The write must wait for `matters`, which reads the old row, or JAX 0.10 copies all lengths at each visit.
            kept = jax.lax.bitcast_convert_type(jnp.where(matters, new, as_integers(old)), old.dtype)
            return put(lengths, unit, kept), (lowest, highest)

        lengths, changed = jax.lax.fori_loop(low, high + 1, visit, (lengths, unchanged))
        found = barrier(get(lengths.ravel(), places))
        longest = as_integers(found).reshape(wanted.shape).max(0)
        margin = jnp.where(least(-longest) == -unknown[0], jnp.minimum(2 * margin, units), 2 * reach)
        return lengths, found, longest, changed, margin, ~upward

    lanes = jnp.arange(len(origins), dtype=jnp.int32)
    places, unknown = (
        (wanted * len(lanes) + lanes[None]).ravel(),
        as_integers(jnp.full(len(lanes), jnp.inf, edges.dtype)),
    )
    lengths = jnp.where(jnp.arange(room, dtype=jnp.int32)[:, None] == origins[None], 0, jnp.inf).astype(edges.dtype)
    start = (
        lengths,
        jnp.zeros(wanted.size, edges.dtype),
        unknown,
        (origins[0], origins[-1]),
        3 * reach,
        jnp.bool(True),
    )
    return jax.lax.while_loop(lambda carry: carry[3][0] <= carry[3][1], sweep, start)[1].reshape(wanted.shape)
