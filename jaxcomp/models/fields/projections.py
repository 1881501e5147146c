"""Learned local connections: each unit has its own weights on a square window of a source sheet."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float

from jaxcomp.core.elements import get

Weights = Float[Array, "rows columns size size"]
PerUnit = Callable[[Array, Array], Array]


class Source(NamedTuple):
    """A sheet as the units see it. `stride` neighbors along each axis share one window."""

    values: Float[Array, "height width"]
    size: int
    stride: int = 1

    @staticmethod
    def around(activity: Array, weights: Weights) -> "Source":
        """The units' own sheet, with each window centered on its unit, and silence beyond the edges."""
        return Source(jnp.pad(activity, weights.shape[-1] // 2), weights.shape[-1])

    def window(self, row: Array, column: Array) -> Float[Array, "size size"]:
        corner = jax.lax.div(row, jnp.int32(self.stride)), jax.lax.div(column, jnp.int32(self.stride))
        return jax.lax.dynamic_slice(self.values, corner, (self.size, self.size), allow_negative_indices=False)

    def weighted_sum(self, weights: Weights, row: Array, column: Array) -> Array:
        return total(field_of(weights, row, column) * self.window(row, column))


def field_of(weights: Weights, row: Array, column: Array) -> Float[Array, "size size"]:
    """`weights[row, column]`."""
    return get(weights.reshape(-1, *weights.shape[2:]), row * weights.shape[1] + column)


def squared_offsets(size: int, down: ArrayLike = 0.0, right: ArrayLike = 0.0) -> Float[Array, "size size"]:
    """The squared distance of each place in a window from a point `down` and `right` of its middle."""
    places = jnp.arange(size, dtype=float) - size // 2
    return jnp.square(places - down)[:, None] + jnp.square(places - right)[None]


def total(field: Float[Array, "size size"]) -> Float[Array, ""]:
    """The sum, a row at a time: in a loop over units that is three times faster than `sum` or `vdot`."""
    return functools.reduce(jnp.add, (field[row] for row in range(len(field)))).sum()


def normalized(field: Float[Array, "size size"]) -> Float[Array, "size size"]:
    return field * (1 / jnp.maximum(total(field), jnp.finfo(field.dtype).tiny))


def all_units(function: PerUnit, shape: tuple[int, ...]) -> Array:
    """`function(row, column)` for every unit."""
    rows, columns = (jnp.arange(length, dtype=jnp.int32) for length in shape)
    return jax.vmap(jax.vmap(function, (None, 0)), (0, None))(rows, columns)


class AllAtOnce(NamedTuple):
    """Computes for every unit, and keeps the results of the chosen ones."""

    chosen: Bool[Array, "rows columns"]

    def replace(self, values: Array, function: Callable[[Array, Array, Array], Array]) -> Array:
        """`values`, with `function(values, row, column)` in place of each chosen unit's, which alone it may read."""
        new = all_units(lambda row, column: function(values, row, column), self.chosen.shape)
        return jnp.where(self.chosen.reshape(*self.chosen.shape, *[1] * (values.ndim - 2)), new, values)
