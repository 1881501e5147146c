"""The compiled loop, for one run, for lanes of runs under `vmap`, and for lanes sharded over the local devices."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jaxcomp.core.model import Model
from jaxcomp.core.sampling import key_from
from jaxcomp.host.machine import cores, memory, usable_devices

WIDTHS = (1, 4, 16, 64, 256, 1024)
"""Lanes on one device. Few widths mean few compilations."""


def device_memory() -> int:
    return (usable_devices()[0].memory_stats() or {}).get("bytes_limit", memory())


def block_width(model: Model, data: Any, count: int, size: int) -> int:
    """The lanes on each device, for `count` runs of `size` bytes."""
    devices = usable_devices()
    if devices[0].platform == "cpu":
        widest = min(model.lanes(data), count / cores(), memory() / 4 / cores() / max(size, 1))
    else:
        # Idle lanes cost an accelerator little, so a block may be up to half empty.
        widest = min(2 * count / len(devices) / jax.process_count(), device_memory() / 4 / max(size, 1))
    return max(width for width in WIDTHS if width <= max(widest, 1))


def worker_count(size: int) -> int:
    """How many blocks of `size` bytes run at once."""
    devices = usable_devices()
    # A small compiled loop uses one core. On accelerators, one block is scored while the next one trains.
    wanted = cores() if len(devices) == 1 and devices[0].platform == "cpu" else 2
    return max(1, min(wanted, int(device_memory() / 2 / max(size, 1))))


def placed(tree: Any, shards: int, *, split: bool) -> Any:
    """Arrays split over the devices by their first axis, or whole on each."""
    if shards == 1:
        return tree
    return jax.device_put(tree, NamedSharding(_mesh(shards), PartitionSpec("runs") if split else PartitionSpec()))


@functools.cache
def compiled_advance(width: int, shards: int = 1) -> Callable[..., tuple[Any, Any]]:
    """`(models, states, keys, data, start, stop) -> (states, done)`, stacked unless it is for a single run."""
    if shards == 1:
        return jax.jit(_advance if width == 1 else _advance_lanes, compiler_options=_widest_vectors())
    runs, whole = PartitionSpec("runs"), PartitionSpec()
    sharded = jax.shard_map(
        _advance_only_lane if width == 1 else _advance_lanes,
        mesh=_mesh(shards),
        in_specs=(runs, runs, runs, whole, whole, whole),
        out_specs=runs,
        check_vma=False,
    )
    return jax.jit(sharded, compiler_options=_widest_vectors())


@functools.cache
def _widest_vectors() -> dict[str, int]:
    """With AVX-512, XLA fills only half of each register unless asked, and an online map takes half as long again."""
    options = {"xla_cpu_prefer_vector_width": 512}
    try:
        jax.jit(lambda: None, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:  # XLA may drop any option, and then refuses it.
        return {}
    return options


@functools.cache
def _mesh(shards: int) -> Mesh:
    return Mesh(usable_devices()[:shards], ("runs",))


def _advance(model: Model, state: Any, key_data: Array, data: Any, start: Array, stop: Array) -> tuple[Any, Any]:
    state = model.advance(state, key_from(key_data), data, start, stop)
    return state, model.done(state)


_advance_lanes = jax.vmap(_advance, in_axes=(0, 0, 0, None, None, None))


def _advance_only_lane(model: Model, state: Any, key_data: Array, *shared: Any) -> tuple[Any, Any]:
    """Without `vmap`, under which a `cond` runs both branches."""
    own = jax.tree.map(lambda leaf: leaf[0], (model, state, key_data))
    return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf)[None], _advance(*own, *shared))
