"""Shortest paths between units, along edges that are as long as the distance between their units' weights.

A pair of neighbors needs no search. The other pairs are grouped by their lower unit, the source, and Bellman-Ford runs
for 128 sources at once, one in each SIMD lane.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import Distance, distance_between
from jaxcomp.core.elements import entry, get, put
from jaxcomp.core.rows import in_chunks
from jaxcomp.hints import barrier, one_kernel
from jaxcomp.search.winner import as_integers, least

Neighbors = Int[Any, "units most"]
"""Each unit's neighbors. A spare entry holds the unit itself."""

_LANES = 128
_CHUNK_VALUES = 2**20


class Pairs(NamedTuple):
    """The two ends of some paths, the lower first, and whether they are neither neighbors nor the same unit."""

    sources: Int[Array, " pairs"]
    targets: Int[Array, " pairs"]
    apart: Bool[Array, " pairs"]

    @staticmethod
    def of(neighbors: Neighbors, first: Array, second: Array) -> "Pairs":
        sources, targets = jnp.minimum(first, second), jnp.maximum(first, second)
        return Pairs(sources, targets, (get(neighbors, sources) != targets[:, None]).all(1) & (sources != targets))

    def joining(self, neighbors: Array) -> Bool[Array, "pairs most"]:
        """Which of each source's edges leads to the target."""
        return (get(neighbors, self.sources) == self.targets[:, None]) & (self.sources != self.targets)[:, None]


def edge_lengths(weights: Array, neighbors: Neighbors, distance: Distance) -> Float[Array, "units most"]:
    """The distance from each unit to each of its neighbors."""

    def from_units(own: Array, others: Array) -> Array:
        return distance_between(own[:, None], get(weights, others), distance, missing=False)

    lengths = in_chunks(from_units, _CHUNK_VALUES // (weights.shape[1] * neighbors.shape[1]), weights, neighbors)
    return jnp.where(lengths > 0, lengths, 0)  # Also in place of NaN, on which the search might never end.


def path_lengths(edges: Array, neighbors: Array, pairs: Pairs) -> Float[Array, " pairs"]:
    """The length of the edge between each pair of neighbors, and of the shortest path between each other pair."""

    def record(found: Array, lengths: Array, chosen: Array, lanes: Array) -> Array:
        return jnp.where(chosen, get(lengths.ravel(), pairs.targets * _LANES + lanes), found)

    direct = jnp.where(pairs.joining(neighbors), get(edges, pairs.sources), 0).max(1)
    return _fold_searches(record, direct, edges, neighbors, pairs)


@jax.custom_jvp
def total_path_length(edges: Array, neighbors: Array, pairs: Pairs, shares: Array) -> Float[Array, ""]:
    """The sum of `path_lengths` times `shares`, with its gradient."""
    return (path_lengths(edges, neighbors, pairs) * shares).sum()


@total_path_length.defjvp
def _total_and_slope(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The total grows with an edge by the shares of the paths that cross it, so follow each path back to its source."""
    edges, neighbors, pairs, shares = jax.lax.stop_gradient(primals)

    def trace_back(traffic: Array, lengths: Array, chosen: Array, lanes: Array) -> Array:
        def hop(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            traffic, units, hops = carry
            others, moving = neighbors[units], units != pairs.sources
            ways = jnp.where(others == units[:, None], jnp.inf, lengths[others, lanes[:, None]] + edges[units])
            slots = ways.argmin(1)
            traffic = traffic.at[units, slots].add(jnp.where(moving, shares, 0))
            return traffic, jnp.where(moving, neighbors[units, slots], units), hops + 1

        start = (traffic, jnp.where(chosen, pairs.targets, pairs.sources), jnp.int32(0))
        return jax.lax.while_loop(lambda at: (at[1] != pairs.sources).any() & (at[2] < len(edges)), hop, start)[0]

    direct = jnp.zeros_like(edges).at[pairs.sources].add(jnp.where(pairs.joining(neighbors), shares[:, None], 0))
    traffic, lengths = (
        _fold_searches(trace_back, direct, edges, neighbors, pairs),
        path_lengths(edges, neighbors, pairs),
    )
    return total_path_length(*primals), (traffic * tangents[0]).sum() + (lengths * tangents[3]).sum()


def _fold_searches(use: Callable[..., Array], total: Array, edges: Array, neighbors: Array, pairs: Pairs) -> Array:
    """`total = use(total, lengths, chosen, lanes)` for each group of sources.

    `lengths` is (units, lanes). `chosen` marks the pairs of this group, and `lanes` gives their lanes.
    """
    units, search = len(edges), _search_in_bands if on_cpu() else _search_everywhere
    is_source = _marked(units, pairs.sources, pairs.apart)
    ranks = jnp.where(is_source, jnp.cumsum(is_source, dtype=jnp.int32) - 1, -1)
    pair_ranks = jnp.where(pairs.apart, get(ranks, pairs.sources), -1)

    def add_group(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        (total, first), lanes = carry, pair_ranks & (_LANES - 1)
        chosen = pair_ranks - lanes == first
        wanted = _marked(units * _LANES, pairs.targets * _LANES + lanes, chosen).reshape(units, _LANES)
        return use(total, search(edges, neighbors, ranks - first, wanted), chosen, lanes), first + _LANES

    return jax.lax.while_loop(lambda carry: carry[1] <= ranks.max(), add_group, (total, jnp.int32(0)))[0]


def _marked(size: int, places: Array, chosen: Array) -> Bool[Array, " size"]:
    return jnp.zeros(size, bool).at[jnp.where(chosen, places, size)].set(True, mode="drop", wrap_negative_indices=False)


def _start(edges: Array, lane_of_unit: Array) -> Float[Array, "units lanes"]:
    lanes = jnp.arange(_LANES, dtype=jnp.int32)
    return jnp.where(lane_of_unit[:, None] == lanes[None], 0, jnp.inf).astype(edges.dtype)


def _search_everywhere(edges: Array, neighbors: Array, lane_of_unit: Array, wanted: Array) -> Array:
    """All units at once, which suits an accelerator. A path as long as the longest wanted one is no part of any."""

    def shorten(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        old = carry[0]
        new = jnp.minimum(old, (old[neighbors] + edges[..., None]).min(1))
        return new, (new < jnp.minimum(old, jnp.where(wanted, old, 0).max(0, keepdims=True))).any()

    return jax.lax.while_loop(lambda carry: carry[1], shorten, (_start(edges, lane_of_unit), jnp.bool(True)))[0]


@one_kernel
def _search_in_bands(edges: Array, neighbors: Array, lane_of_unit: Array, wanted: Array) -> Array:
    """One unit after another, up and down in turn, and only in the band of units near those that last changed."""
    units, most = edges.shape

    def survey(unit: Array, found: tuple[Array, ...]) -> tuple[Array, ...]:
        """How far ahead a neighbor can be, the lowest and the highest source, and the highest wanted unit."""
        unit, lane = jnp.int32(unit), get(lane_of_unit, unit)
        is_source = (lane >= 0) & (lane < _LANES)
        return (
            jnp.maximum(found[0], get(neighbors, unit).max() - unit),
            jnp.where(is_source, jnp.minimum(found[1], unit), found[1]),
            jnp.where(is_source, unit, found[2]),
            jnp.where(get(wanted, unit).any(), unit, found[3]),
        )

    reach, lowest_source, highest_source, last = jax.lax.fori_loop(0, units, survey, tuple(jnp.int32([0, units, 0, 0])))

    def sweep(carry: tuple) -> tuple:
        lengths, (low, high), margin, upward = carry

        def lengthen(unit: Array, longest: Array) -> Array:
            return jnp.maximum(longest, jnp.where(get(wanted, unit), as_integers(get(lengths, unit)), 0))

        longest = jax.lax.fori_loop(lowest_source, last + 1, lengthen, as_integers(jnp.zeros(_LANES, edges.dtype)))
        # While a wanted unit has not been reached, the band widens ever faster.
        margin = jnp.where(
            longest.max() == as_integers(jnp.array(jnp.inf, edges.dtype)), jnp.minimum(2 * margin, units), 2 * reach
        )
        low, high = jnp.maximum(low - margin, 0), jnp.minimum(high + margin, units - 1)

        def visit(index: Array, carry: tuple) -> tuple:
            lengths, (lowest, highest) = carry
            unit = jnp.where(upward, index, low + high - index)
            old = get(lengths, unit)

            def shorten(slot: Array, best: Array) -> Array:
                slot = jnp.int32(slot)
                length = get(lengths, entry(neighbors, unit, slot)) + entry(edges, unit, slot)
                return jnp.minimum(best, as_integers(length))

            new = barrier(jax.lax.fori_loop(0, most, shorten, as_integers(old), unroll=most <= 8))
            matters = least(barrier(new - jnp.minimum(as_integers(old), longest))) < 0
            new, matters = barrier((new, matters))
            lowest = jnp.where(matters, jnp.minimum(lowest, unit), lowest)
            highest = jnp.where(matters, jnp.maximum(highest, unit), highest)
            # The write must wait for `matters`, which reads the old row, or XLA may copy all lengths at each visit.
            kept = jax.lax.bitcast_convert_type(jnp.where(matters, new, as_integers(old)), old.dtype)
            return put(lengths, unit, kept), (lowest, highest)

        lengths, changed = jax.lax.fori_loop(low, high + 1, visit, (lengths, (jnp.int32(units), jnp.int32(-1))))
        return lengths, changed, margin, ~upward

    start = (_start(edges, lane_of_unit), (lowest_source, highest_source), reach, jnp.bool(True))
    return jax.lax.while_loop(lambda carry: carry[1][0] <= carry[1][1], sweep, start)[0]
