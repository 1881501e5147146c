"""A stage compiled for a batch of runs: in turn on a CPU core, or under `vmap` on each accelerator."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jaxcomp.core.device import on_cpu, usable_devices
from jaxcomp.core.elements import get, put
from jaxcomp.hints import compiler_options, loop_of_calls, own_call
from jaxcomp.host.machine import cores, memory

WIDTHS = (1, 4, 16, 64, 256, 1024)
"""Runs under one `vmap` on a device. Batches are padded to these few sizes, to avoid recompiling."""


def device_memory() -> int:
    return (usable_devices()[0].memory_stats() or {}).get("bytes_limit", memory())


def batch_width(count: int, least_size: int, bytes_needed: Callable[[int], int]) -> int:
    """How many of `count` runs go under one `vmap` on each device.

    Args:
        least_size: A guess at the bytes of one run, so as not to compile a batch that is far too wide.
        bytes_needed: Compiles a batch of some width, and says how much memory it takes.
    """
    if on_cpu():
        return 1
    budget = device_memory() / 4
    # Padding costs an accelerator little, so a batch may be up to half empty.
    widest = min(2 * count / len(usable_devices()) / jax.process_count(), budget / max(least_size, 1))
    while (width := max(width for width in WIDTHS if width <= max(widest, 1))) > 1:
        if (widest := width * budget / max(bytes_needed(width), 1)) >= width:
            break
    return width


def worker_count(size: int) -> int:
    """How many batches of `size` bytes run at once."""
    # A small compiled loop uses one core. On accelerators, one batch is scored while the next one trains.
    wanted = cores() if len(usable_devices()) == 1 and on_cpu() else 2
    return max(1, min(wanted, int(device_memory() / 2 / max(size, 1))))


def placed(tree: Any, shards: int, *, split: bool) -> Any:
    """Arrays split over the devices by their first axis, or whole on each."""
    if shards == 1:
        return tree
    return jax.device_put(tree, NamedSharding(_mesh(shards), PartitionSpec("runs") if split else PartitionSpec()))


@functools.cache
def compiled_stage(stage: Callable[..., Any], slots: int, width: int, shards: int, is_cpu: bool) -> Any:
    """`stage` as a function `(own, span, shared)`, where `own` is `(model, key, state)` and `shared` is the rest.

    With more than one slot, `own` and the result have a leading axis. Slots that are neither `vmap`ped nor sharded run
    in turn, from `span[0]` to `span[1] - 1`, so that one program serves any number of runs.
    """

    def batched(own: Any, span: Array, shared: Any) -> Any:
        def run(own: Any) -> Any:
            return jax.jit(stage)(*own, *shared)

        def run_slot(slot: Any) -> Any:
            # A call of its own is compiled as a run on its own would be, and so gives the same bits.
            return own_call(stage)(*jax.tree.map(lambda leaf: get(leaf, slot), own), *shared)

        def add_slot(slot: Array, results: Any) -> Any:
            return jax.tree.map(lambda all, one: put(all, slot, one), results, run_slot(slot))

        if slots == 1 or width > 1:
            return run(own) if slots == 1 else jax.vmap(run)(own)
        if shards > 1:  # Not `vmap`, under which a `cond` runs both branches.
            return jax.tree.map(lambda leaf: leaf[None], run_slot(0))
        empty = jax.tree.map(lambda one: jnp.zeros((slots, *one.shape), one.dtype), jax.eval_shape(run_slot, span[0]))
        return loop_of_calls(span[0], span[1], add_slot, empty)

    batched.__name__ = stage.__name__
    if shards > 1:
        runs, whole = PartitionSpec("runs"), PartitionSpec()
        specs: Any = {"in_specs": (runs, whole, whole), "out_specs": runs}
        batched = jax.shard_map(batched, mesh=_mesh(shards), check_vma=False, **specs)
    return jax.jit(batched, compiler_options=compiler_options(stage.__name__, is_cpu))


@functools.cache
def _mesh(shards: int) -> Mesh:
    return Mesh(usable_devices()[:shards], ("runs",))
