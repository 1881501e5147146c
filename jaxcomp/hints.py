"""Loops that touch a few array elements at a time, compiled to plain machine loops."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike
from jaxtyping import Array

T = TypeVar("T")

_LARGE = 2**16  # Bytes. One fused operation may read several arrays.
_in_kernel = contextvars.ContextVar("in_kernel", default=False)


def one_kernel(function: Callable[..., T]) -> Callable[..., T]:
    """Have the CPU compiler make one kernel of a function, loops and all. It may hold no sort and no scatter.

    XLA does so by itself only for tiny loops, and otherwise dispatches each operation of each iteration. Under `vmap`
    the lanes run one after another, since a batched loop would rewrite whole arrays for every element that it sets.
    On JAX 0.10 it may also hold no product of two matrices, and no float reduction over more than about 4,000 values.
    """

    @jax.jit
    @jax.custom_batching.sequential_vmap
    @functools.wraps(function)
    def kernel(*arguments: Any) -> T:
        arguments = _opaque(arguments) if _is_old_cpu() else arguments
        # A closure passes on only the arrays that are read. JAX 0.10 aborts on a kernel with an unused one.
        result = jax.jit(lambda: _traced_for_kernel(function, *arguments))()
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return kernel


def small_loop(loop: Callable[[], T]) -> T:
    """`loop()`, which may close over traced values, under the rules of `one_kernel`.

    JAX 0.12 makes one kernel of such a loop by itself, and runs a large one on several threads instead.
    """
    if not _is_old_cpu():
        return loop()
    traced, shapes = _traced_for_kernel(jax.make_jaxpr(loop, return_shape=True))
    results = one_kernel(lambda closed_over: jax.core.eval_jaxpr(traced.jaxpr, closed_over))(traced.consts)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def barrier(values: T) -> T:
    """The same values, computed once and stored, instead of again within each operation that reads them.

    JAX 0.10 drops its own barriers before it fuses. A call holds there, and costs nothing inside a kernel.
    """
    return _through_call(values) if _in_kernel.get() and _is_old_cpu() else jax.lax.optimization_barrier(values)


def _is_old_cpu() -> bool:
    """JAX 0.10, the last for Python 3.11, and 0.11 need more help to compile a loop well."""
    return jax.__version_info__ < (0, 12) and jax.default_backend() == "cpu"


def _opaque(values: T) -> T:
    """Old JAX would move a constant argument into the kernel, and so leave it unused. No draw is a constant."""
    return _through_call((values, jax.lax.rng_uniform(0.0, 1.0, ())))[0]


def _through_call(values: T) -> T:
    return set_xla_metadata(jax.jit(jax.lax.optimization_barrier)(values), inlineable="false")


def _traced_for_kernel(function: Callable[..., T], *arguments: Any) -> T:
    token = _in_kernel.set(True)
    try:
        return function(*arguments)
    finally:
        _in_kernel.reset(token)


def apart_if_large(access: Callable[..., Array]) -> Callable[..., Array]:
    """Make each access to a large array a call of its own, which XLA does not look into until it emits code.

    JAX 0.12 gives up on one kernel when it sees two independent operations on 256 KB each, to run them on two threads,
    however few elements they touch. That is 5 to 20 times slower.
    """

    @functools.wraps(access)
    def accessed(array: Array, *rest: ArrayLike) -> Array:
        if array.size * array.dtype.itemsize < _LARGE:
            return access(array, *rest)
        return set_xla_metadata(jax.jit(access)(array, *rest), inlineable="false")

    return accessed


def get(array: Array, index: ArrayLike) -> Array:
    """`array[index]`, without the test for a negative index."""
    if jax.numpy.ndim(index) == 0:
        return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)
    return jax.numpy.asarray(array).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put(array: Array, index: ArrayLike, value: ArrayLike) -> Array:
    """`array.at[index].set(value)`, without a scatter."""
    return jax.lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def entry(table: Array, row: Array, column: Array) -> Array:
    """`table[row, column]`."""
    return jax.lax.dynamic_slice(table, (row, column), (1, 1), allow_negative_indices=False)[0, 0]
