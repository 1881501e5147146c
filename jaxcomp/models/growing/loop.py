"""The tuned loop of both gases: rows and schedules a block at a time, and each block's updates as one kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxcomp.hints import apart_if_large, barrier, get, one_kernel

T = TypeVar("T")

_BLOCK = 1024


def each_sample(
    update: Callable[..., T],
    state: T,
    x: Float[Array, "rows features"],
    choose: Callable[[Array], Array],
    values: Callable[[Array], Any],
    start: Array,
    stop: Array,
    *constants: Any,
) -> T:
    """`state = update(state, x[choose(t)], values(t), *constants)` for t from `start` to `stop - 1`.

    `choose` and `values` take an array of steps. `update` must get every traced number through its arguments.
    """

    @one_kernel
    def run(state: T, x: Array, rows: Array, values: Any, count: Array, constants: Any) -> T:
        def step(index: Array, state: T) -> T:
            sample = barrier(apart_if_large(get)(x, get(rows, index)))
            return update(state, sample, jax.tree.map(lambda value: get(value, index), values), *constants)

        return jax.lax.fori_loop(jnp.int32(0), count, step, state)

    def block(carry: tuple[T, Array]) -> tuple[T, Array]:
        state, first = carry
        steps, count = first + jnp.arange(_BLOCK, dtype=jnp.int32), jnp.minimum(_BLOCK, stop - first)
        return run(state, jnp.asarray(x), choose(steps), values(steps), count, constants), first + _BLOCK

    return jax.lax.while_loop(lambda carry: carry[1] < stop, block, (state, jnp.asarray(start, jnp.int32)))[0]
