"""A loop whose samples and schedules are evaluated a block of steps at a time, and whose updates are one kernel."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxcomp.core.arrays import size_in_bytes
from jaxcomp.core.elements import get
from jaxcomp.hints import as_kernel, barrier

_BLOCK_BYTES = 2**16 - 1  # Reading from a larger array would split the kernel; see `apart_if_large`.
_LONGEST_BLOCK = 1024


def each_sample[T](update: Callable[..., T], state: T, draw: Callable[[Array], Any], start: Any, stop: Any) -> T:
    """`state = update(state, *draw(t))` for t from `start` to `stop - 1`."""
    size = min(_BLOCK_BYTES // size_in_bytes(jax.eval_shape(draw, jnp.int32(0))) + 1, _LONGEST_BLOCK)

    def block(carry: tuple[T, Array]) -> tuple[T, Array]:
        state, first = carry
        samples, count = jax.vmap(draw)(first + jnp.arange(size, dtype=jnp.int32)), jnp.minimum(size, stop - first)

        def step(index: Array, state: T) -> T:
            sample, *values = jax.tree.map(lambda drawn: get(drawn, index), samples)
            return update(state, barrier(sample), *values)

        return as_kernel(lambda: jax.lax.fori_loop(jnp.int32(0), count, step, state)), first + size

    return jax.lax.while_loop(lambda carry: carry[1] < stop, block, (state, jnp.asarray(start, jnp.int32)))[0]
