"""Computing in float64 inside a caller's float32 `jit`, `vmap` or `grad`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def in_float64(function: Callable[[Array], Array], x: Float[Any, "rows features"]) -> Array:
    """`function(x)`, for a function that works row by row, with its result rounded to the caller's precision.

    `vmap` and `grad` would rebuild its operations with float64 off, so they get rules that turn it on again.
    """

    @jax.custom_batching.custom_vmap
    def of_rows(x: Array) -> Array:
        with jax.enable_x64(True):
            result = function(x.astype(float))
        return result.astype(jax.dtypes.canonicalize_dtype(result.dtype))

    @of_rows.def_vmap
    def of_batches(size: int, is_batched: Any, x: Array) -> tuple[Array, bool]:
        result = of_rows(jax.lax.collapse(x, 0, 2))
        return result.reshape(*x.shape[:2], *result.shape[1:]), True

    def with_tangent(rows: tuple[Array], changes: tuple[Array]) -> tuple[Array, Any]:
        result = in_float64(function, *rows)
        if not jnp.issubdtype(result.dtype, jnp.floating):
            return result, np.zeros(result.shape, jax.dtypes.float0)
        slopes = in_float64(jax.vmap(jax.jacrev(lambda row: function(row[None])[0])), *rows)
        return result, (slopes * jnp.expand_dims(changes[0], range(1, result.ndim))).sum(-1)

    differentiable = jax.custom_jvp(lambda x: of_rows(x))
    differentiable.defjvp(with_tangent)
    return differentiable(x.astype(float))
