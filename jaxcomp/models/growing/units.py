"""What a growing gas does with its weights: it measures every unit against a sample, but moves only a few."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.distances import toward
from jaxcomp.core.elements import get, put
from jaxcomp.core.replaceable import replaceable

Weights = Float[Array, "slots features"]
Sample = Float[Array, " features"]


class Listed(NamedTuple):
    """A list of units, in the first `length` places of an array."""

    units: Int[Array, " slots"]
    length: Int[Array, ""]

    def plus(self, unit: Array) -> "Listed":
        return Listed(put(self.units, self.length, unit), self.length + 1)


@replaceable
def has_values(x: Sample) -> Bool[Array, ""] | bool:
    return ~jnp.isnan(x).all()


@replaceable
def squared_distances(weights: Weights, x: Sample, alive: Bool[Array, " slots"]) -> Float[Array, " slots"]:
    """Units far apart can agree on the features that `x` has, so a missing value is taken to be the winner's."""
    winner = jnp.where(alive, jnp.square(toward(x[None], weights)).sum(1), jnp.inf).argmin()
    return jnp.square(jnp.where(jnp.isnan(x), weights[winner], x)[None] - weights).sum(1)


@replaceable
def moved(weights: Weights, listed: Listed, x: Sample, rate: Array, neighbor_rate: Array) -> Weights:
    """`w += rate (x - w)` for the first listed unit, and the same at `neighbor_rate` for the others."""
    places = jnp.arange(len(weights), dtype=jnp.int32)
    units = jnp.where(places < listed.length, listed.units, len(weights))
    pulls = jnp.zeros_like(weights[:, 0]).at[units].set(jnp.where(places == 0, rate, neighbor_rate), mode="drop")
    return weights + pulls[:, None] * toward(x[None], weights)


@replaceable
def placed_between(weights: Weights, new: Array, first: Array, second: Array) -> Weights:
    return put(weights, new, (get(weights, first) + get(weights, second)) / 2)
