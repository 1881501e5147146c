"""Distances between samples and units.

A distance is a name from `DISTANCES` or the caller's own function `(sample, weights of one unit) -> number`.
NaN in a sample is a missing value. Its feature is left out, and a sum over features is rescaled by the share present.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

type Distance = str | Callable[[Array, Array], Array]

DISTANCES = ("euclidean", "cosine", "manhattan", "chebyshev")
"""`"dot"`, the negated dot product, also chooses a winner, but is no distance between two units."""


def dot(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product at full precision. Accelerators otherwise round its inputs to 8 or 11 bits."""
    return jnp.matmul(left, right, precision="highest")


@jax.custom_jvp
def square_root(squared: Array) -> Array:
    """`jnp.sqrt` with a slope of 0 at 0, so that a sample which lies on a unit does not make a gradient NaN."""
    return jnp.sqrt(squared)


square_root.defjvps(lambda tangent, root, _: tangent / jnp.where(root > 0, 2 * root, jnp.inf))


def unit_length(vectors: Float[Array, "... features"]) -> Float[Array, "... features"]:
    """Each vector over its length. Zero stays zero, and missing values stay missing."""
    squared = jnp.nansum(jnp.square(vectors), axis=-1, keepdims=True)
    return vectors / jnp.sqrt(jnp.where(squared > 0, squared, 1))


def split_missing(x: Array) -> tuple[Array, Bool[Array, "..."]]:
    """`x` with 0 for its missing values, and where values are present."""
    present = ~jnp.isnan(x)
    return jnp.where(present, x, 0), present


def toward(x: Array, weights: Array, missing: bool = True) -> Array:
    """`x - weights`, and 0 where `x` has a missing value."""
    return jnp.where(jnp.isnan(x), 0, x - weights) if missing else x - weights


def distance_between(
    x: Float[Array, "... features"],
    weights: Float[Array, "... features"],
    distance: Distance = "euclidean",
    missing: bool = True,
) -> Float[Array, "..."]:
    """The distance between samples and weights, broadcast over all axes but the last. This is the definition.

    The caller's own function sees the unit's own value in place of a missing one. A sample with no value gives NaN.

    >>> float(distance_between(jnp.array([3.0, 4.0]), jnp.zeros(2)))
    5.0
    >>> float(distance_between(jnp.array([3.0, jnp.nan]), jnp.zeros(2), "manhattan"))
    6.0
    """
    x, weights = jnp.broadcast_arrays(x, weights)
    filled, present = split_missing(x) if missing else (x, jnp.ones(x.shape[-1:], bool)[(None,) * (x.ndim - 1)])
    seen = jnp.where(present, weights, 0)
    count = present.astype(seen.dtype).sum(-1)
    stretch, unknown = x.shape[-1] / jnp.maximum(count, 1), jnp.where(count == 0, jnp.nan, 0)
    if callable(distance):
        return jnp.vectorize(distance, signature="(f),(f)->()")(jnp.where(present, x, weights), weights) + unknown
    match distance:
        case "euclidean":
            return square_root(stretch * jnp.square(filled - seen).sum(-1)) + unknown
        case "manhattan":
            return stretch * jnp.abs(filled - seen).sum(-1) + unknown
        case "chebyshev":
            return jnp.abs(filled - seen).max(-1) + unknown
        case "cosine":
            # Half the squared chord equals 1 - cos, and keeps its digits at small angles.
            half_chord = jnp.square(unit_length(filled) - unit_length(seen)).sum(-1) / 2
            return jnp.where((filled != 0).any(-1) & (seen != 0).any(-1), half_chord, 1) + unknown
        case "dot":
            return -stretch * (filled * seen).sum(-1) + unknown
    raise ValueError(f"distance cannot be {distance!r}; choose from {', '.join(DISTANCES)}")
