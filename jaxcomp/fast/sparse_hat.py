"""Lateral input from a sheet on which few rows fire."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxcomp.hints import barrier
from jaxcomp.models.fields.lateral import LONGEST_MATRIX, MexicanHat, Sheet

_BAND = 2  # Rows that `SparseHat` adds at once.
_MOST_WRITTEN_OUT = 64


class SparseHat(NamedTuple):
    """A two-dimensional `MexicanHat` that visits only the rows in which something fires. Use it in `one_kernel`.

    Attributes:
        vertical: From a row to each row, for each Gaussian in turn, with its signed height.
        horizontal: From a column to each column, for the two Gaussians side by side.
    """

    vertical: Float[Array, "2*rows rows"]
    horizontal: Float[Array, "columns 2*padded"]

    @staticmethod
    def suits(shape: tuple[int, ...]) -> bool:
        return len(shape) == 2 and min(shape) >= _BAND and max(shape) <= LONGEST_MATRIX

    @staticmethod
    def of(hat: MexicanHat, padding: int = 0) -> "SparseHat":
        """`padding` appends columns that neither send nor receive."""
        near, far = hat
        vertical = jnp.stack([near.height * near.axes[0], -(far.height * far.axes[0])], 1)
        horizontal = jnp.hstack([jnp.pad(gaussian.axes[1], ((0, 0), (0, padding))) for gaussian in hat])
        return SparseHat(vertical.reshape(-1, len(vertical)), horizontal)

    def add_to(self, total: Sheet, firing: Sheet, rows: Bool[Array, " rows"]) -> Sheet:
        """`total + hat(firing)`, where only the marked `rows` fire."""
        count = len(rows)
        places = jnp.arange(count, dtype=jnp.int32)
        marks = barrier(jnp.where(rows, places, count))

        def add_band(carry: tuple[Array, Sheet]) -> tuple[Array, Sheet]:
            first, total = carry
            # At the bottom edge a band moves up, over rows that have been added already.
            top = jnp.minimum(first, count - _BAND)
            band = jnp.where((top + places[:_BAND] >= first)[:, None], _rows(firing, top, _BAND), 0)
            band = barrier(band)[:, : len(self.horizontal)]
            spread = barrier(_product(band, self.horizontal)).reshape(2 * _BAND, -1)
            following = jnp.where(marks >= first + _BAND, marks, count).min()
            return following, total + _product(_rows(self.vertical, 2 * top, 2 * _BAND).T, spread)

        return jax.lax.while_loop(lambda carry: carry[0] < count, add_band, (marks.min(), total))[1]


def firing_rows(firing: Sheet) -> Bool[Array, " rows"]:
    """The rows that hold anything but 0. XLA vectorizes this product better than any reduction."""
    return jnp.dot(jnp.abs(firing), jnp.ones_like(firing[0]), precision="highest") != 0


def _rows(matrix: Array, first: Array, count: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(matrix, first, count, allow_negative_indices=False)


def _product(left: Float[Array, "n k"], right: Float[Array, "k m"]) -> Float[Array, "n m"]:
    """`left @ right`. Written out, a few terms are faster than a call to a matrix routine."""
    if len(right) > _MOST_WRITTEN_OUT:
        return jax.lax.map(lambda row: jnp.dot(row, right, precision="highest"), left)
    return functools.reduce(jnp.add, (left[:, term, None] * right[None, term] for term in range(len(right))))
