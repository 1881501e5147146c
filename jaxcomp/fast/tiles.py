"""Weights laid out for a gas, which measures every unit against a sample but moves only a few.

Tiles are (groups, units, lanes): a unit's features are cut into groups that fill SIMD lanes. With one lane, vectors
run over the units, which suits few features. With more, they run over the features, so moving one unit is fast too.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomp.core.distances import toward
from jaxcomp.core.elements import get
from jaxcomp.hints import apart_if_large, barrier
from jaxcomp.models.growing import units
from jaxcomp.search.dissimilarity import dissimilarities
from jaxcomp.search.winner import argmin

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


def on_tiles(features: int, missing: bool) -> dict[Any, Any]:
    """For `replacing`: the functions of `jaxcomp.models.growing.units`, for tiles and grouped samples."""

    def squared_distances(tiles: Tiles, x: Grouped, alive: Array) -> Float[Array, " units"]:
        if missing:
            winner = argmin(_squared_distances(tiles, x, missing=True), alive, signed=False)
            x = barrier(jnp.where(jnp.isnan(x), _weights_of(tiles, winner), x))
        return _squared_distances(tiles, x, missing=False)

    def moved(tiles: Tiles, listed: units.Listed, x: Grouped, rate: Array, neighbor_rate: Array) -> Tiles:
        def move(place: Array, tiles: Tiles) -> Tiles:
            unit = get(listed.units, place)
            weights = _weights_of(tiles, unit)
            return _placed(
                tiles, unit, weights + jnp.where(place == 0, rate, neighbor_rate) * toward(x, weights, missing)
            )

        return jax.lax.fori_loop(jnp.int32(0), listed.length, move, tiles)

    def placed_between(tiles: Tiles, new: Array, first: Array, second: Array) -> Tiles:
        return _placed(tiles, new, (_weights_of(tiles, first) + _weights_of(tiles, second)) / 2)

    return {
        units.has_values: lambda x: ~jnp.isnan(x.ravel()[:features]).all() if missing else True,
        units.squared_distances: squared_distances,
        units.moved: moved,
        units.placed_between: placed_between,
    }


def _squared_distances(tiles: Tiles, x: Grouped, missing: bool) -> Float[Array, " units"]:
    if x.shape[1] == 1:
        return barrier(dissimilarities(x[:, 0], tiles[:, :, 0], missing=missing))

    def add_group(group: Array, parts: Array) -> Array:
        vectors = jnp.unstack(get(tiles, group).reshape(len(parts), -1, _VECTOR), axis=1)
        for weights, sample in zip(vectors, get(x, group).reshape(-1, 1, _VECTOR), strict=True):
            parts += jnp.square(toward(sample, weights, missing))
        return parts

    if x.shape[1] == _VECTOR:
        parts = barrier(dissimilarities(x[:, None], tiles, missing=missing))
    else:
        parts = jax.lax.fori_loop(0, len(x), add_group, jnp.zeros((tiles.shape[1], _VECTOR), x.dtype))
    # XLA hands a large `sum` to a library, and no kernel can hold that call.
    return barrier(functools.reduce(jnp.add, jnp.unstack(parts, axis=1)))


@apart_if_large
def _weights_of(tiles: Tiles, unit: Array) -> Grouped:
    return jax.lax.dynamic_index_in_dim(tiles, unit, 1, keepdims=False, allow_negative_indices=False)


@apart_if_large
def _placed(tiles: Tiles, unit: Array, weights: Grouped) -> Tiles:
    return jax.lax.dynamic_update_index_in_dim(tiles, weights, unit, 1, allow_negative_indices=False)
