"""Sums over the rows of each group, such as each winner's rows, that have the same bits in every run."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomp.core.device import on_cpu
from jaxcomp.core.elements import get

_PIECE = 128


def sums_by_group(terms: Float[Array, "rows columns"], groups: Int[Array, " rows"], count: int) -> Array:
    """For each of `count` groups, the sum of its rows of `terms`.

    >>> sums_by_group(jnp.array([[1.0], [2.0], [4.0]]), jnp.array([2, 0, 2]), 3).tolist()
    [[2.0], [0.0], [5.0]]
    """
    if on_cpu() or not jnp.issubdtype(terms.dtype, jnp.floating):
        empty = jnp.zeros((count, terms.shape[1]), terms.dtype)
        return empty.at[groups].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)
    # An accelerator's scatter adds in an order that varies. So sort the rows, and add up each group in a fixed tree.
    order = jnp.argsort(groups, stable=True).astype(jnp.int32)
    ends = _count_up_to(get(groups, order), count)
    lengths, longest = jnp.diff(ends, prepend=0), len(terms)
    while True:
        terms, lengths = _add_pieces(terms, order, lengths, min(longest, _PIECE))
        order, longest = jnp.arange(len(terms), dtype=jnp.int32), -(-longest // _PIECE)
        if longest <= 1:
            return terms[:count]


def _add_pieces(terms: Array, order: Array, lengths: Array, size: int) -> tuple[Array, Array]:
    """Cut each group into pieces of `size` rows. The result is each piece's sum, and how many pieces each group has.

    In `terms[order]`, the groups follow one another and have the given `lengths`. An empty group gets one piece.
    """
    pieces = jnp.maximum(-(-lengths // size), 1)
    room = len(terms) // size + len(lengths)
    ends = jnp.cumsum(pieces, dtype=jnp.int32)
    group = jnp.minimum(_count_up_to(ends, room), len(lengths) - 1)
    piece = jnp.arange(room, dtype=jnp.int32) - get(ends - pieces, group)
    places = size * piece[:, None] + jnp.arange(size, dtype=jnp.int32)[None]
    inside = places < get(lengths, group)[:, None]
    rows = jnp.where(inside, get(jnp.cumsum(lengths, dtype=jnp.int32) - lengths, group)[:, None] + places, 0)
    return jnp.where(inside[..., None], get(terms, get(order, rows)), 0).sum(1), pieces


def _count_up_to(ascending: Array, stop: int) -> Array:
    """For each number below `stop`, how many of the values do not exceed it."""
    return jnp.searchsorted(ascending, jnp.arange(stop, dtype=ascending.dtype), "right", method="scan_unrolled")
