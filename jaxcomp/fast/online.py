"""The fast loop of online learning: `w_k += pull_k (x - w_k)`, one sample after another.

Inside it the weights are (features, units), so that SIMD lanes run over units. Samples and schedules are evaluated
for a block of steps at a time.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.distances import Distance, dot, toward
from jaxcomp.core.elements import get, put
from jaxcomp.hints import barrier
from jaxcomp.search.dissimilarity import dissimilarities, negative_cosine
from jaxcomp.search.ranking import in_doubt
from jaxcomp.search.winner import argmin

Pull = Callable[..., Array]

_MOST_DIRECT = 64
"""Beyond this many features, a block runs on dot products."""


def block_steps(features: int) -> int:
    """How many steps `learn_online` takes at once."""
    return 512 if features <= _MOST_DIRECT else 32 if features < 128 else 64


def learn_online(
    weights: Float[Array, "units features"],
    draw: Callable[[Array], tuple[Array, ...]],
    pull: Pull,
    start: Array,
    stop: Array,
    distance: Distance = "euclidean",
    missing: bool = False,
    live: Bool[Array, " units"] | None = None,
) -> tuple[Float[Array, "units features"], Int[Array, " units"]]:
    """The weights after steps `start` to `stop - 1`, and how often each unit won.

    Args:
        draw: From a step to its sample and any other values, such as its rate.
        pull: From the winner and one step's values to each unit's pull, or to one number if only the winner moves.
    """
    units, features = weights.shape
    size = block_steps(features)
    by_products = features > _MOST_DIRECT and not missing and distance in ("euclidean", "cosine", "dot")

    def block(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        weights, wins, first = carry
        x, *values = jax.vmap(draw)(first + jnp.arange(size, dtype=jnp.int32))
        count = jnp.minimum(size, stop - first)

        def pull_at(winner: Array, t: Array) -> Array:
            return pull(winner, *(get(value, t) for value in values))

        def by_differences(columns: Array, wins: Array) -> tuple[Array, Array]:
            return _by_differences(columns, wins, x, count, pull_at, distance, missing, live)

        def again(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            columns, wins = by_differences(carry[0].reshape(units, features).T, carry[1])
            return columns.T.ravel(), wins, jnp.bool(True)

        if not by_products:
            return *by_differences(weights, wins), first + size
        weights, wins, taken = _by_products(weights, wins, x, count, pull_at, distance, live)
        if distance == "euclidean":
            # Unlike a `cond`, this loop is skipped under `vmap` too, unless some run needs it. The weights pass
            # through it flat, or XLA would transpose them for it in every block.
            weights, wins, _ = jax.lax.while_loop(lambda carry: ~carry[2], again, (weights.ravel(), wins, taken))
        return weights.reshape(units, features), wins, first + size

    carry = (weights if by_products else weights.T, jnp.zeros(units, jnp.int32), jnp.asarray(start, jnp.int32))
    weights, wins, _ = jax.lax.while_loop(lambda carry: carry[2] < stop, block, carry)
    return weights if by_products else weights.T, wins


def _by_differences(
    columns: Array, wins: Array, x: Array, count: Array, pull: Pull, distance: Distance, missing: bool, live: Any
) -> tuple[Array, Array]:
    def step(t: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        columns, wins = carry
        sample = get(x, t)
        winner = argmin(dissimilarities(sample, columns, distance, missing), live, signed=distance != "euclidean")
        pulls = barrier(pull(winner, t))
        old = columns if pulls.ndim else jax.lax.dynamic_slice_in_dim(columns, winner, 1, axis=1)
        new = old + pulls.reshape(1, -1) * toward(sample[:, None], old, missing)
        columns = new if pulls.ndim else jax.lax.dynamic_update_slice_in_dim(columns, new, winner, axis=1)
        return columns, put(wins, winner, get(wins, winner) + 1)

    return jax.lax.fori_loop(jnp.int32(0), count, step, (columns, wins))


def _by_products(
    weights: Array, wins: Array, x: Array, count: Array, pull: Pull, distance: Distance, live: Array | None
) -> tuple[Array, Array, Array]:
    """The same steps, with the features touched only by two matrix products. Also, whether they were taken.

    A step with pulls h and q = 1 - h turns each w into q w + h x_t. So it turns the product of w with a later sample
    x_s into `q (x_s . w) + h (x_s . x_t)`, and the share of an earlier sample in w into q times that share. Row s of
    `table` holds the products until step s, and the shares from then on.
    """
    rows, units = jnp.arange(len(x), dtype=jnp.int32), jnp.arange(len(weights), dtype=jnp.int32)
    x = jnp.where(rows[:, None] < count, x, 0)
    gram = dot(x, x.T)
    own, gains = jnp.diagonal(gram), jnp.triu(gram, 1) + jnp.eye(len(x), dtype=x.dtype)

    def step(t: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        table, products, squares, kept, wins, doubts = carry
        if distance == "euclidean":
            scores = squares - 2 * products
        else:
            scores = -products if distance == "dot" else negative_cosine(products, squares)
        winner = argmin(scores, live)
        doubts += in_doubt(get(scores, winner) + get(own, t), get(own, t)).astype(jnp.int32)
        h = pull(winner, t)
        h = barrier(h if h.ndim else jnp.where(units == winner, h, 0))
        q = 1 - h
        squares = q * q * squares + 2 * q * h * products + h * h * get(own, t)
        table = jnp.where(rows[:, None] == t, 0, q[None] * table) + get(gains, t)[:, None] * h[None]
        table = barrier(table)
        return table, get(table, t + 1), squares, q * kept, put(wins, winner, get(wins, winner) + 1), doubts

    table = barrier(dot(weights, x.T)).T
    squares = jnp.square(weights).sum(1)
    carry = (table, table[0], squares, jnp.ones_like(squares), wins, jnp.int32(0))
    shares, _, _, kept, counted, doubts = jax.lax.fori_loop(jnp.int32(0), count, step, carry)
    sound = 4 * doubts <= count if distance == "euclidean" else jnp.bool(True)
    shares = barrier(jnp.where(sound, shares, 0).T)
    return jnp.where(sound, kept, 1)[:, None] * weights + dot(shares, x), jnp.where(sound, counted, wins), sound
