"""Hints to XLA's compiler, which the search and the fast paths share. None of them changes a result.

All but `compiler_options` are meant for a CPU, and do nothing on an accelerator.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxcomp.core.device import on_cpu
from jaxcomp.core.elements import entry, get, put

_LARGE = 2**16  # Bytes. One fused operation may read several arrays.

# With AVX-512, XLA fills only half of each register unless asked, and an online map takes half as long again.
_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
# XLA hands sums to a library, which is slower than its own loops for the short ones in metrics.
_CPU_OPTIONS_FOR_METRICS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
_GPU_OPTIONS: dict[str, Any] = {
    # Kernels that are chosen by timing them may differ between processes, and with them the last bits.
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
}


def one_kernel[T](function: Callable[..., T]) -> Callable[..., T]:
    """Have the CPU compiler make one kernel of a function, loops and all. It may hold no sort and no scatter.

    XLA does so by itself only for tiny loops, and otherwise dispatches each operation of each iteration. Under `vmap`
    the runs go one after another, since a batched loop would rewrite whole arrays for every element that it sets.
    """

    @jax.jit
    @jax.custom_batching.sequential_vmap
    @functools.wraps(function)
    def kernel(*arguments: Any) -> T:
        result = jax.jit(lambda: function(*arguments))()
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return functools.wraps(function)(lambda *arguments: (kernel if on_cpu() else function)(*arguments))


def as_kernel[T](compute: Callable[[], T]) -> T:
    """`compute()` as `one_kernel`. It may close over traced values."""
    traced, shapes = jax.make_jaxpr(compute, return_shape=True)()
    results = one_kernel(lambda closed_over: jax.core.eval_jaxpr(traced.jaxpr, closed_over))(traced.consts)
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def own_call[T](function: Callable[..., T]) -> Callable[..., T]:
    """Keep XLA from fusing a function with the operations around it."""

    def apart(*arguments: Any) -> T:
        return set_xla_metadata(jax.jit(function)(*arguments), inlineable="false") if on_cpu() else function(*arguments)

    return apart


def loop_of_calls[T](start: Array, stop: Array, update: Callable[[Array, T], T], value: T) -> T:
    """`fori_loop`, but never one kernel, in which sums would be added up in another order than outside a loop.

    The sort changes nothing. It is there because no kernel can hold one.
    """
    return jax.lax.fori_loop(start, stop, lambda i, value: update(jnp.sort(jnp.stack([i, stop]))[0], value), value)


def barrier[T](values: T) -> T:
    """The same values, computed once and stored, instead of again within each operation that reads them."""
    return jax.lax.optimization_barrier(values) if on_cpu() else values


def compiler_options(stage: str, is_cpu: bool) -> dict[str, Any]:
    """XLA's options for one of the driver's stages. Only an outermost `jit` can take them."""
    options = _CPU_OPTIONS | (_CPU_OPTIONS_FOR_METRICS if stage == "measure" else {}) if is_cpu else _GPU_OPTIONS
    return {name: value for name, value in options.items() if _is_option(name, value)}


@functools.cache
def _is_option(name: str, value: Any) -> bool:
    """XLA may drop any option, and then refuses it."""
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def apart_if_large(access: Callable[..., Array]) -> Callable[..., Array]:
    """Make each access to a large array a call of its own, which XLA does not look into until it emits code.

    XLA gives up on one kernel when it sees two independent operations on 256 KB each, to run them on two threads,
    however few elements they touch. That is 5 to 20 times slower.
    """

    @functools.wraps(access)
    def accessed(array: Array, *rest: ArrayLike) -> Array:
        return (access if array.size * array.dtype.itemsize < _LARGE else own_call(access))(array, *rest)

    return accessed


LONG_ARRAYS: dict[Any, Any] = {access: apart_if_large(inspect.unwrap(access)) for access in (get, put, entry)}
"""For `replacing`, in a kernel that touches a few elements of long arrays."""
