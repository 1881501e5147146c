"""Distances between samples and units.

A distance is a name from `DISTANCES` or the caller's own function `(sample, weights of one unit) -> number`.
NaN in a sample is a gap. Its feature is left out, and a sum over features is rescaled by the share present.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxcomp.hints import barrier

Distance: TypeAlias = str | Callable[[Array, Array], Array]

DISTANCES = ("euclidean", "cosine", "manhattan", "chebyshev")
"""`"dot"`, the negated dot product, also chooses a winner, but is no distance between two units."""

_GROUP = 8  # XLA fuses about so many features into one vector loop before it starts to spill.
_MOST_WRITTEN_OUT = 32


def dot(left: ArrayLike, right: ArrayLike) -> Array:
    """A matrix product at full precision. Accelerators otherwise round its inputs to 8 or 11 bits."""
    return jnp.matmul(left, right, precision="highest")


def unit_length(vectors: Float[Array, "... features"]) -> Float[Array, "... features"]:
    """Each vector over its length. Zero stays zero, and gaps stay gaps."""
    squared = jnp.nansum(jnp.square(vectors), axis=-1, keepdims=True)
    return vectors / jnp.sqrt(jnp.where(squared > 0, squared, 1))


def split_gaps(x: Array) -> tuple[Array, Bool[Array, "..."]]:
    """`x` with 0 in its gaps, and where it has none."""
    present = ~jnp.isnan(x)
    return jnp.where(present, x, 0), present


def toward(x: Array, weights: Array, gaps: bool = True) -> Array:
    """`x - weights`, and 0 where `x` has a gap."""
    return jnp.where(jnp.isnan(x), 0, x - weights) if gaps else x - weights


def distance_between(
    x: Float[Array, "... features"],
    weights: Float[Array, "... features"],
    distance: Distance = "euclidean",
    gaps: bool = True,
) -> Float[Array, "..."]:
    """The distance between samples and weights, broadcast over all axes but the last. This is the definition.

    The caller's own function sees, in each gap, the unit's own value. A sample with no value at all gives NaN.

    >>> float(distance_between(jnp.array([3.0, 4.0]), jnp.zeros(2)))
    5.0
    >>> float(distance_between(jnp.array([3.0, jnp.nan]), jnp.zeros(2), "manhattan"))
    6.0
    """
    x, weights = jnp.broadcast_arrays(x, weights)
    filled, present = split_gaps(x) if gaps else (x, jnp.ones(x.shape[-1:], bool)[(None,) * (x.ndim - 1)])
    seen = jnp.where(present, weights, 0)
    stretch = x.shape[-1] / present.astype(seen.dtype).sum(-1)
    unknown = jnp.where(jnp.isinf(stretch), jnp.nan, 0)
    if callable(distance):
        return jnp.vectorize(distance, signature="(f),(f)->()")(jnp.where(present, x, weights), weights) + unknown
    match distance:
        case "euclidean":
            return jnp.sqrt(stretch * jnp.square(filled - seen).sum(-1))
        case "manhattan":
            return stretch * jnp.abs(filled - seen).sum(-1)
        case "chebyshev":
            return jnp.abs(filled - seen).max(-1) + unknown
        case "cosine":
            # Half the squared chord equals 1 - cos, and keeps its digits at small angles.
            half_chord = jnp.square(unit_length(filled) - unit_length(seen)).sum(-1) / 2
            return jnp.where((filled != 0).any(-1) & (seen != 0).any(-1), half_chord, 1) + unknown
        case "dot":
            return -stretch * (filled * seen).sum(-1)
    raise ValueError(f"distance cannot be {distance!r}; choose from {', '.join(DISTANCES)}")


compiled_distance = jax.jit(distance_between, static_argnames=("distance", "gaps"))


def dissimilarities(
    x: Float[Array, "features ..."],
    columns: Float[Array, "features ..."],
    distance: Distance = "euclidean",
    gaps: bool = False,
) -> Float[Array, "..."]:
    """Numbers that rank units as the distance does, for less work. For `"euclidean"` they are its square.

    Features come first, so that vector lanes run over the other axes, which are broadcast: one sample
    `(features,)` against `(features, units)`, or `(features, 1, rows)` against `(features, units, 1)`.
    Without `gaps`, `x` must hold no NaN.

    >>> dissimilarities(jnp.array([3.0, 4.0]), jnp.array([[0.0, 3.0], [0.0, 3.0]])).tolist()
    [25.0, 1.0]
    """
    if callable(distance):
        return distance_between(jnp.moveaxis(x, 0, -1), jnp.moveaxis(columns, 0, -1), distance)
    filled, present = split_gaps(x) if gaps else (x, None)
    operands = (filled, columns, None if present is None else present.astype(x.dtype))

    def over_features(term: Callable[[Array, Array], Array], combine: Any = jnp.add) -> Array:
        return _fold_features(lambda x, w, mask: term(x, w if mask is None else w * mask), combine, operands)

    match distance:
        case "euclidean":
            return over_features(lambda x, w: jax.lax.square(w - x))
        case "manhattan":
            return over_features(lambda x, w: jnp.abs(w - x))
        case "chebyshev":
            return over_features(lambda x, w: jnp.abs(w - x), lambda a, b: jnp.where(a < b, b, a))
        case "dot":
            return -over_features(jnp.multiply)
    return negative_cosine(over_features(jnp.multiply), over_features(lambda x, w: jax.lax.square(w)))


def negative_cosine(products: Array, squared_lengths: Array) -> Array:
    """`-x.w / |w|`, which ranks units as the cosine distance does."""
    tiny = jnp.finfo(products.dtype).tiny
    return -products / jnp.sqrt(jnp.where(squared_lengths > tiny, squared_lengths, 1))


def _fold_features(term: Callable[..., Array], combine: Callable[[Array, Array], Array], operands: Any) -> Array:
    """Combine `term` of each feature's operands. Written out, this is several times faster than a reduction."""

    def group(operands: Any, first: int, stop: int) -> Array:
        terms = [
            term(*jax.tree.map(lambda a, f=f: jax.lax.index_in_dim(a, f, 0, False), operands))
            for f in range(first, stop)
        ]
        # Two chains of additions hide each other's latency.
        return functools.reduce(
            combine, [functools.reduce(combine, half) for half in (terms[::2], terms[1::2]) if half]
        )

    def add_group(index: Array, total: Array) -> Array:
        some = jax.tree.map(
            lambda a: jax.lax.dynamic_slice_in_dim(a, index * _GROUP, _GROUP, allow_negative_indices=False), operands
        )
        return combine(total, group(some, 0, _GROUP))

    features = len(operands[0])
    total, done = group(operands, 0, min(_GROUP, features)), _GROUP
    if features > _MOST_WRITTEN_OUT:
        total, done = jax.lax.fori_loop(1, features // _GROUP, add_group, total), features // _GROUP * _GROUP
    for first in range(done, features, _GROUP):
        total = combine(barrier(total), group(operands, first, min(first + _GROUP, features)))
    return total
