"""The winning unit of one sample. `jaxcomp.search.nearest` does the same for many rows at once.

Ties go to the lowest unit. `jnp.argmin` is a scalar loop on a CPU, so these take two vector minima instead: of the
values, then of the places that hold the least.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import Distance, distance_between
from jaxcomp.hints import barrier
from jaxcomp.search.dissimilarity import dissimilarities

LONGEST_SHORT_ROW = 256
"""Up to this many features, SIMD lanes are best filled with units. Longer rows fill them as they are."""

_LANES = 8
_FOLD = 16  # The longest axis that the compiler unrolls, so that its vectors run along the next one.


def argmin(
    values: Float[Array, " units"], live: Bool[Array, " units"] | None = None, *, signed: bool = True
) -> Int[Array, ""]:
    """The first index of the least value, among the `live` ones. With NaN in `values`, it is some valid index.

    Values that are never negative need not be `signed`, which saves a step.

    >>> int(argmin(jnp.array([3.0, -1.0, -1.0])))
    1
    """
    keys = as_integers(values)
    if signed:  # Negative floats sort backward as integers. Both zeros become 0.
        keys = jnp.where(keys < 0, jnp.iinfo(keys.dtype).min - keys, keys)
    return first_least(keys if live is None else jnp.where(live, keys, jnp.iinfo(keys.dtype).max))


def winner(
    weights: Float[Array, "units features"],
    x: Float[Array, " features"],
    distance: Distance = "euclidean",
    live: Bool[Array, " units"] | None = None,
) -> Int[Array, ""]:
    """The number of the unit nearest to one sample `x`, which may have missing values. Pure.

    `distance` is a name or a function, as in a map. If `live` is given, only the units that it marks may win.

    >>> int(winner(jnp.array([[0.0, 0.0], [5.0, 5.0]]), jnp.array([4.0, jnp.nan])))
    1
    """
    weights, x = jnp.asarray(weights, float), jnp.asarray(x, float)
    if len(x) > LONGEST_SHORT_ROW:
        return argmin(distance_between(x, weights, distance), live)
    return argmin(dissimilarities(x, weights.T, distance, missing=True), live)


def as_integers(values: Float[Array, "..."]) -> Int[Array, "..."]:
    """The same bits, which order floats of at least 0. An integer minimum needs no care for NaN, so it is faster."""
    return jax.lax.bitcast_convert_type(jax.lax.stop_gradient(values), jnp.dtype(f"int{8 * values.dtype.itemsize}"))


def first_least(keys: Int[Array, " units"]) -> Int[Array, ""]:
    """`argmin` of integers."""
    if not on_cpu():
        return jax.lax.argmin(keys, 0, jnp.int32)
    # Computed twice, the keys might round in two ways, and none would equal their minimum.
    keys = barrier(keys)
    places = jnp.arange(len(keys), dtype=jnp.int32)
    return least(jnp.where(keys == least(keys), places, len(keys) - 1))


def least(keys: Int[Array, "units ..."]) -> Int[Array, "..."]:
    """`keys.min(0)`, by folding the axis onto itself in pieces that fill whole vectors."""
    lanes = _LANES if keys.ndim == 1 else 1
    while (size := len(keys)) > _FOLD and on_cpu():
        width = -(-size // (_FOLD * lanes)) * lanes
        whole = size // width * width
        folded = keys[:whole].reshape(-1, width, *keys.shape[1:]).min(0)
        # The last piece overlaps the one before it, which a minimum does not mind.
        folded = folded if whole == size else jnp.minimum(folded, keys[-width:])
        # Without the barrier, XLA merges the folds back into one slow reduction.
        keys = barrier(folded)
    return keys.min(0)


def least_of_columns(count: int, scores: Float[Array, "units rows"]) -> tuple[list[Array], list[Array]]:
    """The places and values of each column's `count` least scores. NaN never wins. With too few, the best repeats."""
    scores, units = jnp.where(jnp.isnan(scores), jnp.inf, scores), jnp.arange(len(scores), dtype=jnp.int32)[:, None]
    places: list[Array] = []
    values = []
    for _ in range(count):
        # One pass finds both, where `argmin` and `min` would take two.
        start, pairs = (jnp.array(jnp.inf, scores.dtype), jnp.int32(0)), (scores, jnp.broadcast_to(units, scores.shape))
        value, place = jax.lax.reduce(pairs, start, _lesser, (0,))
        places.append(jnp.where(value < jnp.inf, place, places[0]) if places else place)
        values.append(value)
        scores = jnp.where(units == place[None], jnp.inf, scores)
    return places, values


def _lesser(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
    """Of two pairs `(score, place)`."""
    wins = (one[0] < other[0]) | ((one[0] == other[0]) & (one[1] < other[1]))
    return jax.lax.select(wins, one[0], other[0]), jax.lax.select(wins, one[1], other[1])
