"""Matrix products with the digits of float32 from a GPU's tensor cores, which multiply only shorter numbers.

A float32 is split into two float16 halves, which hold 22 of its 24 bits. Three products of halves, summed in float32,
then make one product. The fourth, of the two low halves, is too small to matter.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomp.core.arrays import rounded_up
from jaxcomp.core.device import usable_devices
from jaxcomp.search.winner import least_of_columns

_TOP_EXPONENT = 14  # Float16 ends below 2**16.
_COLUMN_STEP = 32
_MOST_COLUMNS = 416  # Longer rows do not fit in a block's shared memory.
TILE = dict(rows=128, units=64, stages=2)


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
        return _least_in_kernel(count, units, rows, offsets)
    products = jnp.matmul(units.values, rows.values.T, preferred_element_type=jnp.float32)
    return least_of_columns(count, products * unit_scales[:, None] * row_scales[None] + offsets[:, None])


def has_kernel(features: int) -> bool:
    """Whether `least_products` stores no products, through the matrix instructions of a Hopper card like the H100."""
    is_hopper = getattr(usable_devices()[0], "compute_capability", None) == "9.0"
    return is_hopper and 3 * features <= _MOST_COLUMNS and jax.__version_info__ >= (0, 11, 2)


def _least_in_kernel(count: int, units: Halves, rows: Halves, offsets: Array) -> tuple[list[Array], list[Array]]:
    from jax.experimental.pallas import mosaic_gpu

    length = len(rows.values)
    units, offsets = _padded(units, TILE["units"], 0), _padded(offsets, TILE["units"], jnp.inf)
    rows = _padded(rows, TILE["rows"], 0)
    results = mosaic_gpu.kernel(
        functools.partial(_search_tile, count),
        out_type=[jax.ShapeDtypeStruct(rows.scales.shape, jnp.float32)] * (2 * count),
        scratch_types=[mosaic_gpu.SMEM((TILE["rows"], rows.values.shape[1]), jnp.float16), mosaic_gpu.Barrier()],
        grid=(len(rows.values) // TILE["rows"],),
        grid_names=("tile",),
    )(*rows, *units, offsets)
    scores, places = ([one[:length] for one in results[first::2]] for first in (0, 1))
    places = [jnp.where(score < jnp.inf, place, places[0]) for score, place in zip(scores, places, strict=True)]
    return [place.astype(jnp.int32) for place in places], scores


def _search_tile(
    count: int, rows: Any, row_scales: Any, units: Any, unit_scales: Any, offsets: Any, *rest: Any
) -> None:
    """One block of threads keeps a tile of rows, and streams all units past it. Arguments are references to memory."""
    from jax.experimental import pallas
    from jax.experimental.pallas import mosaic_gpu

    *results, tile, arrived = rest
    shape, layout = (TILE["rows"], TILE["units"]), mosaic_gpu.Layout.WGMMA
    own = pallas.ds(jax.lax.axis_index("tile") * shape[0], shape[0])

    def load(vector: Any, axis: int) -> Array:
        return mosaic_gpu.load(vector, layout=layout.reduce(1 - axis), optimized=False)

    def spread(vector: Array, axis: int) -> Array:
        return jax.lax.broadcast_in_dim(vector, shape, [axis])

    def meet_units(index: tuple[Array], some: Any, ranking: list[Any]) -> list[Any]:
        def multiply(total: Any) -> Array:
            mosaic_gpu.wgmma(total, tile, some.transpose((1, 0)))
            return total[...]

        first = index[0] * shape[1]
        scales, added = (spread(load(vector.at[pallas.ds(first, shape[1])], 1), 1) for vector in (unit_scales, offsets))
        scores = (
            pallas.run_scoped(multiply, mosaic_gpu.ACC(shape, jnp.float32)) * scales * spread(own_scales, 0) + added
        )
        places = mosaic_gpu.broadcasted_iota(jnp.int32, shape, 1, layout=layout).astype(jnp.float32)
        for _ in range(count):
            score = scores.min(1)
            place = jnp.where(scores == spread(score, 0), places, jnp.float32(shape[1])).min(1)
            ranking = _inserted(ranking, score, place + first.astype(jnp.float32))
            scores = jnp.where(places == spread(place, 0), jnp.float32(jnp.inf), scores)
        return ranking

    mosaic_gpu.copy_gmem_to_smem(rows.at[own], tile, arrived)
    own_scales = load(row_scales.at[own], 0)
    mosaic_gpu.barrier_wait(arrived)
    empty = [mosaic_gpu.layout_cast(jnp.full(shape[0], value, jnp.float32), layout.reduce(1)) for value in (jnp.inf, 0)]
    ranking = mosaic_gpu.emit_pipeline(
        meet_units,
        grid=(units.shape[0] // shape[1],),
        in_specs=[mosaic_gpu.BlockSpec((shape[1], units.shape[1]), lambda index: (index, 0))],
        max_concurrent_steps=TILE["stages"],
        init_carry=[tuple(empty)] * count,
    )(units)
    for result, values in zip(results, jax.tree.leaves(ranking), strict=True):
        result[own] = values


def _inserted(ranking: list[Any], score: Array, place: Array) -> list[Any]:
    """Pairs `(score, place)` in ascending order, with a new one put in and the last dropped."""
    new, above = [], (score, place)
    for rank, pair in enumerate(ranking):
        if rank:
            above = tuple(
                jnp.where(score < ranking[rank - 1][0], *two) for two in zip(ranking[rank - 1], (score, place))
            )
        new.append(tuple(jnp.where(score < pair[0], *two) for two in zip(above, pair, strict=True)))
    return new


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


def _padded(arrays: Any, multiple: int, value: float) -> Any:
    def pad(array: Array) -> Array:
        widths = [(0, rounded_up(len(array), multiple) - len(array))] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, widths, constant_values=value)

    return jax.tree.map(pad, arrays)
