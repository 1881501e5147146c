"""Small facts about arrays: their precision, their size, and whether JAX is tracing them."""

from contextlib import AbstractContextManager
from typing import Any

import jax
import numpy as np


def float_dtype() -> np.dtype:
    """What models compute in: float64 if JAX has it on, else float32."""
    return jax.dtypes.canonicalize_dtype(np.float64)


def precision_of(tree: Any) -> AbstractContextManager:
    """A context in which JAX does not round the float64 arrays of `tree`, if it has any."""
    is_double = any(getattr(leaf, "dtype", None) == np.float64 for leaf in jax.tree.leaves(tree))
    return jax.enable_x64(jax.enable_x64.value or is_double)


def is_traced(*trees: Any) -> bool:
    """Whether any value is unknown here, as it is under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> Any:
    """`jax.numpy` for traced values, and otherwise NumPy, which compiles nothing and keeps float64."""
    return jax.numpy if is_traced(*trees) else np


def has_nan(x: np.ndarray) -> bool:
    return bool(x.size and np.isnan(x.min()))


def size_in_bytes(tree: Any) -> int:
    """The total size of the arrays, or shapes of arrays, in a pytree."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype"))


def padded(array: np.ndarray, rows: int) -> np.ndarray:
    """The array with rows of zeros after its own, up to `rows` in all."""
    if len(array) == rows:
        return array
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def rounded_up(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


def next_power_of_2(count: int) -> int:
    return 1 << (count - 1).bit_length()
