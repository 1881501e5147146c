"""Inputs and targets, as the networks train on them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.arrays import float_dtype, namespace
from jaxcomp.core.elements import get
from jaxcomp.core.rows import Rows, as_rows, fold_rows, row_weights
from jaxcomp.core.sampling import random_row
from jaxcomp.data.dataset import Dataset, Target, split_pair
from jaxcomp.data.encoding import Encoding
from jaxcomp.host.machine import require_memory
from jaxcomp.models.maps.rows import prototype_table
from jaxcomp.models.rbf.outputs import OUTPUTS

CHUNK_RESPONSES = 2**19
_BYTES_FOR_REMAINDERS = 24


class Examples(NamedTuple):
    """Rows in internal units.

    Attributes:
        rows: Inputs; targets as (rows, outputs), or class codes; and sample weights.
        remainders: What rounding to float32 took from each of those, so that a float64 solve sees the caller's digits.
        held_out: Validation rows, for a training that watches them.
        target_scale: One internal unit of each target, in the caller's units.
    """

    rows: Rows
    remainders: Rows | None = None
    held_out: Rows | None = None
    target_scale: Any = None

    def rows_in(self, dtype: Any) -> Rows:
        """The rows, as exact as `dtype` allows. They are NumPy arrays unless they are traced."""
        rows, remainders = jax.tree.map(namespace(self).asarray, (self.rows, self.remainders))
        if dtype != np.float64:
            return rows
        return Rows(*map(_rejoined, rows, remainders or (None,) * 3))


def as_examples(data: Any) -> Examples:
    """Prepared examples, or a pair `(x, y)`, as `Examples`."""
    if isinstance(data, Examples):
        return data
    if (rows := as_rows(data)).y is None:
        raise ValueError("an RBF network needs data as a pair (x, y)")
    return Examples(rows)


def encode_examples(
    dataset: Dataset, task: Target, center: bool, bias: bool, output: str, exact: bool
) -> tuple[Examples, Encoding, Examples | None]:
    """The training examples, their encoding, and the validation examples. Call it through `dataset.shared`."""
    scaled = dataset if dataset.scale is not None else dataclasses.replace(dataset, scale=True)
    rows, encoding, held_out = prototype_table(scaled, center, False, task)
    if encoding.y is not None and (output != "identity" or not bias):
        # An output function acts on the caller's own numbers, and centering the targets would be a bias.
        scale = (
            np.hypot(encoding.y.scale, encoding.y.offset) if output == "identity" else np.ones_like(encoding.y.scale)
        )
        encoding = dataclasses.replace(encoding, y=dataclasses.replace(encoding.y, offset=0 * scale, scale=scale))

    target_scale = None if encoding.y is None else encoding.y.scale.astype(float_dtype())

    def examples(rows: Rows, data: Any, labels: Any, weight: Any) -> Examples:
        x, y = split_pair(data)
        if encoding.y is not None:
            y = labels if y is None else y
            rows = dataclasses.replace(rows, y=jax.device_put(encoding.y.encode(y)))
        if not exact or float_dtype() == np.float64:
            return Examples(rows, target_scale=target_scale)
        require_memory(_BYTES_FOR_REMAINDERS * rows.x.size, f"a solve on {rows.x.size:,} values")
        with jax.enable_x64(True):
            whole = (encoding.x.encode(x), None if encoding.y is None else encoding.y.encode(y), weight)
        return Examples(rows, Rows(*map(_remainder, whole, rows)), target_scale=target_scale)

    training = examples(rows, dataset.data, dataset.labels, dataset.sample_weight)
    targets, function = np.asarray(training.rows.y), OUTPUTS[output]
    if encoding.y is not None and not function.lowest <= targets.min() <= targets.max() <= function.highest:
        raise ValueError(
            f"output {output!r} gives numbers from {function.lowest} to {function.highest}, "
            f"but the targets run from {targets.min():g} to {targets.max():g}"
        )
    return training, encoding, None if held_out is None else examples(held_out, dataset.validation, None, None)


def target_columns(y: Any, classes: int | None, dtype: Any) -> Float[Array, "outputs rows"]:
    """What the outputs should be: the targets, or 1 for each row's class and 0 for the others."""
    if classes is None:
        return y.reshape(len(y), -1).T.astype(dtype)
    return (y[None] == jnp.arange(classes, dtype=y.dtype)[:, None]).astype(dtype)


def counted_rows(rows: Rows) -> int:
    """How many rows have any weight."""
    return len(rows.x) if rows.weight is None else int(np.count_nonzero(rows.weight))


def random_rows(key: PRNGKeyArray, counters: Array, rows: Rows) -> Rows:
    """A row for each counter, drawn in proportion to the weights."""
    chosen = random_row(key, counters, rows)
    return Rows(get(rows.x, chosen), get(rows.y, chosen))


def mean_over_rows(row_values: Callable[[Rows], Array], rows: Rows, units: int) -> Array:
    """The weighted mean of values that have the rows last, without the responses of `units` to all the rows at once."""
    mass = row_weights(rows).sum()

    def add(total: Array, chunk: Rows) -> Array:
        values = row_values(chunk)
        return total + (values * jnp.broadcast_to(row_weights(chunk), values.shape)).sum(-1)

    empty = jnp.zeros(jax.eval_shape(row_values, rows).shape[:-1], mass.dtype)
    return fold_rows(add, empty, rows, max(128, CHUNK_RESPONSES // units)) / mass


def _remainder(whole: Any, rounded: Array | None) -> Any:
    if whole is None:
        return None
    return jax.device_put((np.asarray(whole, np.float64) - np.asarray(rounded)).astype(np.float32))


def _rejoined(rounded: Any, remainder: Any) -> Any:
    if rounded is None or rounded.dtype.kind != "f":
        return rounded
    return rounded.astype(np.float64) + (0 if remainder is None else remainder.astype(np.float64))
