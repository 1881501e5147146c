"""What a growing gas does with its weights: it measures every unit against a sample, but moves only a few."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxcomp.core.distances import toward
from jaxcomp.core.elements import get, put
from jaxcomp.core.replaceable import replaceable
from jaxcomp.models.growing.edges import Edges

Weights = Float[Array, "slots features"]
Sample = Float[Array, " features"]


@replaceable
def has_values(x: Sample) -> Bool[Array, ""] | bool:
    return ~jnp.isnan(x).all()


@replaceable
def squared_distances(weights: Weights, x: Sample, alive: Bool[Array, " slots"]) -> Float[Array, " slots"]:
    """Units far apart can agree on the features that `x` has, so a missing value is taken to be the winner's."""
    winner = jnp.where(alive, jnp.square(toward(x[None], weights)).sum(1), jnp.inf).argmin()
    return jnp.square(jnp.where(jnp.isnan(x), weights[winner], x)[None] - weights).sum(1)


@replaceable
def moved_with_neighbors(
    weights: Weights, edges: Edges, winner: Array, x: Sample, rate: Array, neighbor_rate: Array
) -> Weights:
    """`w += rate (x - w)` for the winner, and the same at `neighbor_rate` for each of its neighbors."""
    pulls = put(jnp.where(edges.neighbors(winner, len(weights)), neighbor_rate, 0), winner, rate)
    return weights + pulls[:, None] * toward(x[None], weights)


@replaceable
def placed_between(weights: Weights, new: Array, first: Array, second: Array) -> Weights:
    return put(weights, new, (get(weights, first) + get(weights, second)) / 2)
