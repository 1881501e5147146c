"""Inputs and targets, as the networks train on them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.rows import Rows, as_rows, fold_rows, row_weights
from jaxcomp.core.sampling import row_chooser
from jaxcomp.data.dataset import Dataset, Target, split_pair
from jaxcomp.data.encoding import Encoding, float_dtype
from jaxcomp.hints import get
from jaxcomp.models.maps.rows import prototype_table
from jaxcomp.models.rbf.outputs import OUTPUTS

_CHUNK_RESPONSES = 2**19


class Examples(NamedTuple):
    """Rows in internal units.

    Attributes:
        rows: Inputs; targets as (rows, outputs), or class codes; and sample weights.
        remainders: What rounding to float32 took from each of those, so that a float64 solve sees the caller's digits.
        held_out: Validation rows, for a training that watches them.
    """

    rows: Rows
    remainders: Rows | None = None
    held_out: Rows | None = None

    def on_host(self, dtype: Any) -> Rows:
        """The rows as NumPy arrays, as exact as `dtype` allows."""
        rows = jax.tree.map(np.asarray, self.rows)
        if dtype != np.float64:
            return rows
        remainders = self.remainders or (None,) * 3
        return Rows(*map(_rejoined, rows, remainders))


def as_examples(data: Any) -> Examples:
    """Prepared examples, or a pair `(x, y)`, as `Examples`."""
    if isinstance(data, Examples):
        return data
    x, y, weight = as_rows(data)
    if y is None:
        raise ValueError("an RBF network needs data as a pair (x, y)")
    return Examples(Rows(jnp.asarray(x), jnp.asarray(y), weight))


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

    def examples(rows: Rows, data: Any, labels: Any, weight: Any) -> Examples:
        x, y = split_pair(data)
        if encoding.y is not None:
            y = labels if y is None else y
            rows = rows._replace(y=jax.device_put(encoding.y.encode(y)))
        if not exact or float_dtype() == np.float64:
            return Examples(rows)
        with jax.enable_x64(True):
            whole = (encoding.x.encode(x), None if encoding.y is None else encoding.y.encode(y), weight)
        return Examples(rows, Rows(*map(_remainder, whole, rows)))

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


def row_drawer(key: PRNGKeyArray, rows: Rows) -> Callable[[Array], Rows]:
    """A function from counters to random rows, drawn in proportion to their weights."""
    choose = row_chooser(key, rows)
    return lambda counters: jax.tree.map(lambda column: get(column, choose(counters)), rows._replace(weight=None))


def mean_over_rows(row_values: Callable[[Rows], Array], rows: Rows, units: int) -> Float[Array, ""]:
    """The weighted mean of a value of each row, without the responses of `units` to all the rows at once."""
    mass = row_weights(rows).sum()

    def add(total: Array, chunk: Rows) -> Array:
        return total + (row_values(chunk) * row_weights(chunk)).sum()

    return fold_rows(add, jnp.zeros_like(mass), rows, max(128, _CHUNK_RESPONSES // units)) / mass


def _remainder(whole: Any, rounded: Array | None) -> Any:
    if whole is None:
        return None
    return jax.device_put((np.asarray(whole, np.float64) - np.asarray(rounded)).astype(np.float32))


def _rejoined(rounded: np.ndarray | None, remainder: Array | None) -> Any:
    if rounded is None or rounded.dtype.kind != "f":
        return rounded
    return rounded.astype(np.float64) + (0 if remainder is None else np.asarray(remainder))
