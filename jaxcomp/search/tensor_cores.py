"""Matrix products with the digits of float32 from a GPU's tensor cores, which multiply only shorter numbers.

A float32 is split into two float16 halves, which hold 22 of its 24 bits. Three products of halves, summed in float32,
then make one product. The fourth, of the two low halves, is too small to matter.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomp.core.device import usable_devices
from jaxcomp.search.winner import least_of_columns

_TOP_EXPONENT = 14  # Float16 ends below 2**16.
_COLUMN_STEP = 32
_MOST_COLUMNS = 416  # Longer rows do not fit in a block's shared memory.


class Halves(NamedTuple):
    """Vectors in float16, each with the power of 2 that restores its size."""

    values: Float[Array, "vectors columns"]
    scales: Float[Array, " vectors"]


def least_products(
    count: int, weights: Float[Array, "units features"], x: Float[Array, "rows features"], offsets: Array
) -> tuple[list[Int[Array, " rows"]], list[Float[Array, " rows"]]]:
    """`least_of_columns(count, weights @ x.T + offsets[:, None])`."""
    (unit_high, unit_low, unit_scales), (row_high, row_low, row_scales) = _split(weights), _split(x)
    # The small products come first, so that they are not added to a large sum one by one.
    units = Halves(_side_by_side(unit_high, unit_low, unit_high), unit_scales)
    rows = Halves(_side_by_side(row_low, row_high, row_high), row_scales)
    if has_kernel(x.shape[1]):
        from jaxcomp.search.hopper import least_in_kernel  # Pallas is slow to import.

        return least_in_kernel(count, units, rows, offsets)
    products = jnp.matmul(units.values, rows.values.T, precision="highest", preferred_element_type=jnp.float32)
    return least_of_columns(count, products * unit_scales[:, None] * row_scales[None] + offsets[:, None])


def has_kernel(features: int) -> bool:
    """Whether `least_products` stores no products, through the matrix instructions of a Hopper card like the H100."""
    is_hopper = getattr(usable_devices()[0], "compute_capability", None) == "9.0"
    return is_hopper and 3 * features <= _MOST_COLUMNS


def _split(vectors: Array) -> tuple[Array, Array, Array]:
    exponents = jnp.maximum(jnp.frexp(jnp.abs(vectors).max(1))[1] - _TOP_EXPONENT, -126)
    scaled = vectors * _power_of_2(-exponents)[:, None]
    # A cast there and back would be optimized away.
    high = jax.lax.reduce_precision(scaled, 5, 10)
    return high.astype(jnp.float16), (scaled - high).astype(jnp.float16), _power_of_2(exponents)


def _power_of_2(exponents: Array) -> Array:
    """Exactly, which `exp2` is not."""
    return jax.lax.bitcast_convert_type((exponents.astype(jnp.int32) + 127) << 23, jnp.float32)


def _side_by_side(*parts: Array) -> Array:
    whole = jnp.hstack(parts)
    return jnp.pad(whole, ((0, 0), (0, -whole.shape[1] % _COLUMN_STEP)))
