"""Numbers that rank units as their distances do, computed with the features first so that loops vectorize."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomp.core.device import on_cpu
from jaxcomp.core.distances import Distance, distance_between, split_missing
from jaxcomp.hints import barrier

_GROUP = 8  # XLA fuses about so many features into one vector loop before it runs out of registers.
_MOST_WRITTEN_OUT = 32


def dissimilarities(
    x: Float[Array, "features ..."],
    columns: Float[Array, "features ..."],
    distance: Distance = "euclidean",
    missing: bool = False,
) -> Float[Array, "..."]:
    """Numbers that rank units as the distance does, for less work. For `"euclidean"` they are its square.

    Features come first, so that SIMD lanes run over the other axes, which are broadcast: one sample
    `(features,)` against `(features, units)`, or `(features, 1, rows)` against `(features, units, 1)`.
    Without `missing`, `x` must hold no NaN.

    >>> dissimilarities(jnp.array([3.0, 4.0]), jnp.array([[0.0, 3.0], [0.0, 3.0]])).tolist()
    [25.0, 1.0]
    """
    if callable(distance):
        return distance_between(jnp.moveaxis(x, 0, -1), jnp.moveaxis(columns, 0, -1), distance)
    filled, present = split_missing(x) if missing else (x, None)
    operands = (filled, columns, None if present is None else present.astype(x.dtype))

    def over_features(term: Callable[[Array, Array], Array], combine: Any = jnp.add) -> Array:
        return fold_features(lambda x, w, mask: term(x, w if mask is None else w * mask), combine, operands)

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


def fold_features(term: Callable[..., Array], combine: Callable[[Array, Array], Array], operands: Any) -> Array:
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
    if features > _MOST_WRITTEN_OUT and not on_cpu():
        terms = jax.vmap(term)(*operands)
        return terms.sum(0) if combine is jnp.add else terms.max(0)
    total, done = group(operands, 0, min(_GROUP, features)), _GROUP
    if features > _MOST_WRITTEN_OUT:
        total, done = jax.lax.fori_loop(1, features // _GROUP, add_group, total), features // _GROUP * _GROUP
    for first in range(done, features, _GROUP):
        total = combine(barrier(total), group(operands, first, min(first + _GROUP, features)))
    return total
