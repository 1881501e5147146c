"""Weights laid out for a gas, which measures every unit against a sample but moves only a few.

Tiles are (groups, units, lanes), with a unit's features cut into groups. With one lane, vectors run over the units,
which suits few features. With more, they run over the features, so that moving one unit is vector work too.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomp.core.distances import dissimilarities, toward
from jaxcomp.hints import apart_if_large, barrier, get

Tiles = Float[Array, "groups units lanes"]
Grouped = Float[Array, "groups lanes"]

_VECTOR = 8
_MOST_IN_ONE_LANE = 24
_MOST_IN_ONE_VECTOR = 256
_LONG = 80  # The compiler moves a shorter run of values one by one.


def grouped(vectors: Float[Array, "*batch features"], lanes: int) -> Float[Array, "*batch groups lanes"]:
    """Zeros fill the last group."""
    padding = [(0, 0)] * (vectors.ndim - 1) + [(0, -vectors.shape[-1] % lanes)]
    return jnp.pad(vectors, padding).reshape(*vectors.shape[:-1], -1, lanes)


def tiled(weights: Float[Array, "units features"]) -> Tiles:
    features = weights.shape[1]
    lanes = 1 if features <= _MOST_IN_ONE_LANE else _VECTOR if features <= _MOST_IN_ONE_VECTOR else _LONG
    return grouped(weights, lanes).swapaxes(0, 1)


def untiled(tiles: Tiles, features: int) -> Float[Array, "units features"]:
    return tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1)[:, :features]


def squared_distances(tiles: Tiles, x: Grouped, gaps: bool) -> Float[Array, " units"]:
    if x.shape[1] == 1:
        return barrier(dissimilarities(x[:, 0], tiles[:, :, 0], gaps=gaps))

    def add_group(group: Array, parts: Array) -> Array:
        vectors = jnp.unstack(get(tiles, group).reshape(len(parts), -1, _VECTOR), axis=1)
        for weights, sample in zip(vectors, get(x, group).reshape(-1, 1, _VECTOR), strict=True):
            parts += jnp.square(toward(sample, weights, gaps))
        return parts

    if x.shape[1] == _VECTOR:
        parts = barrier(dissimilarities(x[:, None], tiles, gaps=gaps))
    else:
        parts = jax.lax.fori_loop(0, len(x), add_group, jnp.zeros((tiles.shape[1], _VECTOR), x.dtype))
    # XLA hands a large `sum` to a library, and no kernel can hold that call.
    return barrier(functools.reduce(jnp.add, jnp.unstack(parts, axis=1)))


@apart_if_large
def weights_of(tiles: Tiles, unit: Array) -> Grouped:
    return jax.lax.dynamic_index_in_dim(tiles, unit, 1, keepdims=False, allow_negative_indices=False)


@apart_if_large
def placed(tiles: Tiles, unit: Array, weights: Grouped) -> Tiles:
    return jax.lax.dynamic_update_index_in_dim(tiles, weights, unit, 1, allow_negative_indices=False)


def moved_toward(tiles: Tiles, unit: Array, x: Grouped, rate: Array, gaps: bool) -> Tiles:
    """`w += rate (x - w)` for one unit. Where `x` has a gap, nothing moves."""
    weights = weights_of(tiles, unit)
    return placed(tiles, unit, weights + rate * toward(x, weights, gaps))
