"""The fast paths of the neural gas and the growing neural gas."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.distances import toward
from jaxcomp.core.elements import put
from jaxcomp.core.replaceable import replacing
from jaxcomp.fast.loop import each_sample
from jaxcomp.fast.maps import may_draw_nan
from jaxcomp.fast.registry import fast_path
from jaxcomp.fast.tiles import grouped, on_tiles, tiled, untiled
from jaxcomp.hints import barrier
from jaxcomp.models.growing import GrowingNeuralGas, NeuralGas
from jaxcomp.models.growing.graph import GasState
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.search.dissimilarity import dissimilarities
from jaxcomp.search.winner import as_integers, first_least


@fast_path("step", "done")
class UnsortedNeuralGas(NeuralGas):
    """Only the nearest units feel a pull. Picking them one by one is linear in the units, and a sort is not."""

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> PrototypeState:
        missing = may_draw_nan(self, data)

        def draw(t: Array) -> tuple[Array, ...]:
            rate, reach = self.schedules(t)
            # Beyond this rank, a pull is less than one rounding of the winner's.
            felt = jnp.minimum(1 - reach * jnp.log(jnp.finfo(reach.dtype).eps), len(state.weights))
            return self.draw(key, data, t), rate, jnp.exp(-1 / reach), felt.astype(jnp.int32)

        def update(columns: Array, x: Array, *schedules: Array) -> Array:
            pulls = _pulls_by_rank(dissimilarities(x, columns, missing=missing), *schedules)
            return columns + pulls[None] * toward(x[:, None], columns, missing)

        return PrototypeState(each_sample(update, state.weights.T, draw, start, stop).T)


@fast_path("step", "done", "learn", "compete", "remove_useless", "insert")
class TiledGas(GrowingNeuralGas):
    """The model's own `learn`, as one kernel, on weights that are laid out for it."""

    def advance(self, state: GasState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> GasState:
        tiles, features = tiled(state.weights), state.weights.shape[1]

        def draw(t: Array) -> tuple[Array, Any]:
            return grouped(self.draw(key, data, t), tiles.shape[2]), self.moment(t)

        with replacing(on_tiles(features, may_draw_nan(self, data))):
            gas = each_sample(self.learn, dataclasses.replace(state, weights=tiles), draw, start, stop)
        return dataclasses.replace(gas, weights=untiled(gas.weights, features))


def _pulls_by_rank(distances: Float[Array, " units"], rate: Array, fall: Array, felt: Array) -> Float[Array, " units"]:
    """`rate fall^rank` for the `felt` nearest units, and 0 for the others."""

    def pick(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        keys, pulls, pull = carry
        unit = barrier(first_least(keys))
        return put(keys, unit, jnp.iinfo(keys.dtype).max), put(pulls, unit, pull), pull * fall

    return jax.lax.fori_loop(jnp.int32(0), felt, pick, (as_integers(distances), jnp.zeros_like(distances), rate))[1]
