"""A table in internal units, as compiled code reads it."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.core.device import on_cpu
from jaxcomp.core.pytree import param, pytree

_ACCELERATOR_FACTOR = 128


@pytree
class Rows:
    """The data of a model that learns from a table. It unpacks as `x, y, weight`.

    Attributes:
        x: The inputs, (rows, features). NaN is a missing value.
        y: Class codes, or (rows, outputs) targets.
        weight: The sample weights.
        tickets: `lottery_tickets(weight)`, computed ahead so that no step has to.
        complete: Whether `x` is known to have no missing values, so that their masks can be left out.
        classes: The number of classes. A row without a label has this as its code.
    """

    x: Float[Any, "rows features"]
    y: Any = None
    weight: Float[Any, " rows"] | None = None
    tickets: Int[Any, " rows"] | None = None
    complete: bool = False
    classes: int | None = param(None, static=True)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.x, self.y, self.weight))


def as_rows(data: Any) -> Rows:
    """An array `x`, a pair `(x, y)` or `Rows`, as `Rows`."""
    if isinstance(data, Rows):
        return data
    x, *others = data if isinstance(data, tuple) else (data,)
    return Rows(jnp.asarray(x, float), *jax.tree.map(jnp.asarray, others))


def row_weights(rows: Rows) -> Float[Array, " rows"]:
    return jnp.ones(len(rows.x), rows.x.dtype) if rows.weight is None else rows.weight


def weighted_mean(values: Any, weights: Any) -> Array:
    """The mean along the last axis. Values of weight 0 do not count, even if they are NaN."""
    values = jnp.asarray(values, values.dtype if jnp.issubdtype(values.dtype, jnp.floating) else float)
    shares = jnp.expand_dims(weights.astype(values.dtype), range(values.ndim - weights.ndim))
    shares /= shares.max()
    total = jnp.where(shares > 0, shares * values, 0).sum(-1)
    # XLA would turn division by a constant into a product, after which a share of all rows would not be exactly 1.
    return total / (shares.sum(-1) + 0 * total)


def chunk_rows(in_cache: int) -> int:
    """How many rows to work on at once, if so many fit in a CPU's cache. An accelerator needs far more to be busy."""
    return in_cache if on_cpu() else in_cache * _ACCELERATOR_FACTOR


def in_chunks[T](function: Callable[..., T], most: int, *arrays: Any) -> T:
    """`function(*arrays)` for a function that works row by row, on `chunk_rows(most)` rows at a time."""
    count, most = len(arrays[0]), chunk_rows(most)
    if count <= most:
        return function(*arrays)
    chunks = -(-count // max(most, 1))
    size = -(-count // chunks)
    # The last chunk overlaps the one before it, so that all have one size.
    starts = np.minimum(np.arange(0, count, size, dtype=np.int32), count - size)
    results = jax.lax.map(lambda start: function(*_chunk(arrays, start, size)), starts)
    rest = count - (len(starts) - 1) * size
    return jax.tree.map(lambda parts: jnp.concatenate([jax.lax.collapse(parts[:-1], 0, 2), parts[-1, -rest:]]), results)


def fold_rows[T](function: Callable[[T, Rows], T], total: T, rows: Rows, size: int) -> T:
    """`total = function(total, chunk)` for `chunk_rows(size)` rows at a time. So does its gradient."""
    count, size = len(rows.x), chunk_rows(size)
    if count <= size:
        return function(total, rows)

    @jax.checkpoint
    def add_chunk(total: T, first: Array) -> tuple[T, None]:
        # The last chunk overlaps the one before it, and gives no weight to the rows that they share.
        start = jnp.minimum(first, count - size)
        chunk, new = _chunk(rows, start, size), start + jnp.arange(size, dtype=jnp.int32) >= first
        return function(total, dataclasses.replace(chunk, weight=jnp.where(new, row_weights(chunk), 0))), None

    return jax.lax.scan(add_chunk, total, jnp.arange(0, count, size, dtype=jnp.int32))[0]


def _chunk[T](tree: T, start: Array, size: int) -> T:
    return jax.tree.map(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, start, size), tree)
