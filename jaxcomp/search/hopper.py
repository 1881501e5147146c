"""A Pallas kernel for Hopper cards, such as the H100, that finds each row's least products and stores no others."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental import pallas
from jax.experimental.pallas import mosaic_gpu
from jaxtyping import Array

from jaxcomp.core.arrays import rounded_up

TILE = {"rows": 128, "units": 64, "stages": 2}


def least_in_kernel(count: int, units: Any, rows: Any, offsets: Array) -> tuple[list[Array], list[Array]]:
    """`tensor_cores.least_products`, from the `Halves` of the units and of the rows."""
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


def _search_tile(count: int, *references: Any) -> None:
    """One block of threads keeps a tile of rows in its shared memory, and streams all units past it."""
    rows, row_scales, units, unit_scales, offsets, *results, tile, arrived = references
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
        scales, added = (load(vector.at[pallas.ds(first, shape[1])], 1) for vector in (unit_scales, offsets))
        products = pallas.run_scoped(multiply, mosaic_gpu.ACC(shape, jnp.float32))
        scores = products * spread(scales, 1) * spread(own_scales, 0) + spread(added, 1)
        places = mosaic_gpu.broadcasted_iota(jnp.int32, shape, 1, layout=layout).astype(jnp.float32)
        for _ in range(count):
            score = scores.min(1)
            place = jnp.where(scores == spread(score, 0), places, jnp.float32(shape[1])).min(1)
            ranking = _inserted(ranking, (score, place + first.astype(jnp.float32)))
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


def _inserted(ranking: list[Any], new: tuple[Array, Array]) -> list[Any]:
    """Pairs `(score, place)` in ascending order, with a new one put in after its equals, and the last dropped."""

    def chosen(is_first: Array, first: Any, second: Any) -> Any:
        return jax.tree.map(functools.partial(jnp.where, is_first), first, second)

    pushed_down = [new, *(chosen(new[0] < pair[0], pair, new) for pair in ranking[:-1])]
    return [chosen(new[0] < pair[0], pushed, pair) for pushed, pair in zip(pushed_down, ranking, strict=True)]


def _padded(arrays: Any, multiple: int, value: float) -> Any:
    def pad(array: Array) -> Array:
        widths = [(0, rounded_up(len(array), multiple) - len(array))] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, widths, constant_values=value)

    return jax.tree.map(pad, arrays)
