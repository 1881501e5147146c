"""Reading and writing single elements, at indices that are known to be valid and not negative."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxcomp.core.replaceable import replaceable


@replaceable
def get(array: Array, index: ArrayLike) -> Array:
    """`array[index]`."""
    if jnp.ndim(index) == 0:
        return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)
    return jnp.asarray(array).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@replaceable
def put(array: Array, index: ArrayLike, value: ArrayLike) -> Array:
    """`array.at[index].set(value)`."""
    return jax.lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


@replaceable
def entry(table: Array, row: Array, column: Array) -> Array:
    """`table[row, column]`."""
    return jax.lax.dynamic_slice(table, (row, column), (1, 1), allow_negative_indices=False)[0, 0]


def get_now(array: Array, index: ArrayLike) -> Array:
    """`array[index]` for an array that is written next. A read that came after the write would cost a whole copy."""
    return jax.lax.optimization_barrier(get(array, index))
