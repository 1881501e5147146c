"""The moves of local search: sequential 3-opt on neighbor lists, and the double bridge that kicks a tour loose."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomp.core.elements import entry, get
from jaxcomp.core.pytree import pytree
from jaxcomp.core.sampling import random_index
from jaxcomp.models.ring.metrics import edge_length
from jaxcomp.polishing.tour import Tour

MOST_EXCHANGES = 4
_LEAST_GAIN = 1e-12  # Of the edges removed. Rounding errors are smaller, so no sequence of moves can cycle.
_LONGEST_SEGMENT = 30

# Each kind of move as exchanges between its cities, counted from 0.
_TWO_OPTS = ((0, 1, 3, 2), (0, 3, 5, 4))
_REVERSE_BOTH = ((0, 1, 5, 4), (1, 4, 2, 3))
_SWAP_SEGMENTS = ((0, 1, 2, 3), (0, 2, 5, 4), (2, 4, 1, 3))
_DOUBLE_BRIDGE = ((0, 1, 6, 7), (0, 6, 5, 4), (6, 4, 3, 2), (4, 2, 1, 7))
_KINDS = np.stack(
    [np.resize(np.array(kind, np.int32), (MOST_EXCHANGES, 4)) for kind in (_TWO_OPTS, _REVERSE_BOTH, _SWAP_SEGMENTS)]
)


@pytree
class Problem:
    """Cities by their positions or, for `"EXPLICIT"`, their rows of distances."""

    points: Float[Array, "slots width"]
    neighbors: Int[Array, "slots neighbors"]
    neighbor_distances: Float[Array, "slots neighbors"]
    metric: str

    def distance(self, one: Array, other: Array) -> Array:
        if self.metric == "EXPLICIT":
            return entry(self.points, one, other)
        axes = map(jnp.int32, range(self.points.shape[1]))
        squared = sum((entry(self.points, one, axis) - entry(self.points, other, axis)) ** 2 for axis in axes)
        return edge_length(self.metric, squared, jnp)


class Move(NamedTuple):
    """The first `size` rows are arguments to `Tour.exchange`."""

    exchanges: Int[Array, "most_exchanges 4"]
    size: Int[Array, ""]


class _Found(NamedTuple):
    """Where the search for a move stands. Cities are numbered as Lin and Kernighan number them."""

    tried: Array
    exchanges: Array
    t5: Array
    t6: Array


def find_move(problem: Problem, tour: Tour, t1: Array, direction: Array, span: Array) -> Move:
    """The first shortening move that removes t1's edge in this direction, or a move of no exchanges.

    It removes t1 t2, t3 t4 and perhaps t5 t6, and adds t2 t3, t4 t5 and an edge back to t1. That covers 2-opt, and
    Or-opt with segments of any length, reversed or not. t3 and t5 lie within `span` turns of t2, which bounds the
    cost of making the move.
    """
    distance, width = problem.distance, problem.neighbors.shape[1]
    t2 = tour.beside(t1, direction)
    first_edge = distance(t1, t2)

    def steps_from_t2(city: Array) -> Array:
        return tour.wrap(direction * (get(tour.turn, city) - get(tour.turn, t2)))

    def in_span(steps: Array) -> Array:
        return jnp.minimum(steps, tour.size - steps) <= span

    def second_edge(tried: Array) -> tuple[Array, Array, Array]:
        """With t4 before t3, joining t4 to t1 closes a tour. After t3, it leaves a loop for a third edge to open."""
        t3, closes = entry(problem.neighbors, t2, tried >> 1), tried & 1 == 0
        return t3, tour.beside(t3, jax.lax.select(closes, -direction, direction)), closes

    def try_second(found: _Found) -> _Found:
        t3, t4, closes = second_edge(found.tried)
        removed = first_edge + distance(t3, t4)
        gain = removed * (1 - _LEAST_GAIN) - entry(problem.neighbor_distances, t2, found.tried >> 1)
        at3 = steps_from_t2(t3)
        new_edge = (at3 > 1) & (t3 != t1) & in_span(at3)
        two_opt = closes & new_edge & (gain > distance(t4, t1))

        def try_third(inner: _Found) -> _Found:
            t5 = entry(problem.neighbors, t4, inner.tried)
            left, at5 = gain - entry(problem.neighbor_distances, t4, inner.tried), steps_from_t2(t5)
            after, before = tour.beside(t5, direction), tour.beside(t5, -direction)

            def shortens(t6: Array) -> Array:
                return left + distance(t5, t6) * (1 - _LEAST_GAIN) > distance(t6, t1)

            forward = (at5 < at3) & (t5 != t4) & shortens(after)
            backward = jax.lax.select(closes, at5 > at3, (at5 > 0) & (at5 <= at3)) & shortens(before)
            exchanges = jax.lax.select(forward & ~closes, jnp.int32(3), 2 * (forward | backward).astype(jnp.int32))
            return _Found(
                inner.tried + 1, exchanges * in_span(at5).astype(jnp.int32), t5, jax.lax.select(forward, after, before)
            )

        def third_may_gain(inner: _Found) -> Array:
            near = entry(problem.neighbor_distances, t4, inner.tried) < gain
            return (inner.exchanges == 0) & (inner.tried < width) & near & new_edge

        inner = jax.lax.while_loop(third_may_gain, try_third, _Found(jnp.int32(0), two_opt.astype(jnp.int32), t1, t1))
        return inner._replace(tried=found.tried + 1)

    def second_may_gain(found: _Found) -> Array:
        near = entry(problem.neighbor_distances, t2, found.tried >> 1) < first_edge
        return (found.exchanges == 0) & (found.tried < 2 * width) & near

    nothing = _Found(jnp.int32(0), jnp.int32(0), t1, t1)
    tried, size, t5, t6 = jax.lax.while_loop(second_may_gain, try_second, nothing)
    t3, t4, closes = second_edge(tried - 1)
    kind = get(jnp.asarray(_KINDS), jnp.where(closes, 0, size - 1))
    return Move(get(jnp.stack([t1, t2, t3, t4, t5, t6]), kind), size)


def double_bridge(tour: Tour, key: PRNGKeyArray, kick: Array) -> Move:
    """Three short segments in a row, B C D, become D C B. No 3-opt move undoes that. It needs five cities."""
    longest = jnp.clip((tour.size - 2) // 3, 1, _LONGEST_SEGMENT)
    counters = 4 * kick + jnp.arange(4, dtype=jnp.int32)
    first, b, c, d = random_index(key, counters, jnp.stack([tour.size, longest, longest, longest]))
    cuts = [first, first + b + 1, first + b + c + 2, first + b + c + d + 3]
    cities = jnp.stack([get(tour.cities, tour.wrap(cut + side)) for cut in cuts for side in (0, 1)])
    return Move(get(cities, jnp.asarray(_DOUBLE_BRIDGE, jnp.int32)), jnp.int32(MOST_EXCHANGES))
