"""Jobs that can share compiled code, stacked into blocks that advance together."""

import dataclasses
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxcomp.core.model import compiled_init, with_array_leaves
from jaxcomp.core.sampling import key_from
from jaxcomp.host.machine import require_memory, usable_devices
from jaxcomp.host.memo import size_in_bytes
from jaxcomp.runs.devices import block_width, compiled_advance, placed
from jaxcomp.runs.jobs import Job

_COPIES = 4  # A step holds the old state, the new one, and temporaries of their size.
_START, _TRAINING = 0, 1
_CHUNK_SECONDS = 0.25
_compiled_key = jax.jit(key_from)  # A third of the time that it takes uncompiled.


@dataclasses.dataclass(eq=False)
class Group:
    """What the blocks of one structure share.

    Attributes:
        data: The training data, on each device.
        size: The bytes that one run needs.
        shards: The number of devices that a block spans.
        chunk: Steps in one compiled call: enough to hide the host, few enough for Ctrl-C to answer.
    """

    data: Any
    size: int
    shards: int
    chunk: int = 1

    def took(self, steps: int, seconds: float) -> None:
        if steps >= self.chunk or seconds > _CHUNK_SECONDS:
            self.chunk = max(1, int(steps * min(32, _CHUNK_SECONDS / max(seconds, 1e-6))))


class Block:
    """Jobs of one group, at one step, `width` to a device. Lanes beyond the jobs repeat the last one."""

    def __init__(self, jobs: Sequence[Job], group: Group, width: int) -> None:
        self.jobs, self.group, self.width = jobs, group, width
        self.lanes = width * group.shards

    def start(self) -> Any:
        """The stacked state of the jobs, where each left off."""
        self._models = self._stack([with_array_leaves(job.prepared.model) for job in self.jobs])
        self._keys = self._stack([_key_data(job, _TRAINING) for job in self.jobs])
        return self._stack([_starting_state(job) for job in self.jobs])

    def advance(self, state: Any, start: int, stop: int) -> tuple[Any, np.ndarray]:
        """The state at `stop`, and whether each lane is done."""
        model, data = self.jobs[0].prepared.model, self.jobs[0].prepared.stream or self.group.data
        if self.lanes == 1 and (hosted := model.proceed(state, data, start, stop)) is not None:
            return hosted, np.atleast_1d(model.done(hosted))
        advance = compiled_advance(self.width, self.group.shards)
        state, done = advance(self._models, state, self._keys, self.group.data, np.int32(start), np.int32(stop))
        return jax.block_until_ready(state), np.atleast_1d(np.asarray(done))

    def split(self, state: Any) -> list[Any]:
        """Each job's own state."""
        if self.lanes == 1:
            return [state]
        leaves, structure = jax.tree.flatten(jax.device_get(state))
        return [jax.tree.unflatten(structure, [leaf[lane, ...] for leaf in leaves]) for lane in range(len(self.jobs))]

    def _stack(self, trees: list[Any]) -> Any:
        if self.lanes == 1:
            return trees[0]
        padded = trees + trees[-1:] * (self.lanes - len(trees))
        return placed(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), self.group.shards, split=True)


def form_blocks(jobs: Sequence[Job], chosen: Collection[Job]) -> list[Block]:
    """The blocks of the `chosen` jobs. Widths depend on all the jobs, so that a resumed or shared sweep keeps them."""
    groups: dict[Hashable, list[Job]] = {}
    kinds: dict[int, Hashable] = {}
    for job in jobs:
        if id(job.prepared) not in kinds:
            kinds[id(job.prepared)] = _kind(job)
        groups.setdefault(kinds[id(job.prepared)], []).append(job)
    copies: dict[int, Any] = {}
    return [block for group in groups.values() for block in _divide(group, chosen, copies)]


def state_shapes(job: Job) -> Any:
    """The shapes and dtypes of a job's state, without computing it."""
    return compiled_init.eval_shape(with_array_leaves(job.prepared.model), _start_key(job), job.prepared.data)


def _kind(job: Job) -> Hashable:
    leaves, structure = jax.tree.flatten(job.prepared.model)
    data, data_structure = jax.tree.flatten(job.prepared.data)
    shapes = tuple((np.shape(leaf), np.result_type(leaf).kind) for leaf in leaves)
    return structure, shapes, data_structure, tuple(id(leaf) if np.ndim(leaf) else float(leaf) for leaf in data)


def _divide(jobs: list[Job], chosen: Collection[Job], copies: dict[int, Any]) -> list[Block]:
    waiting = sorted((job for job in jobs if job in chosen), key=lambda job: -job.until)
    if not waiting:
        return []
    model, data = jobs[0].prepared[:2]
    size = _COPIES * size_in_bytes(state_shapes(jobs[0]))
    require_memory(size, f"one run of this {type(model).__name__}")
    alone = len(jobs) == 1 or jobs[0].prepared.stream is not None
    shards = 1 if alone else len(usable_devices())
    if shards > 1:
        copies |= {
            id(leaf): placed(leaf, shards, split=False) for leaf in jax.tree.leaves(data) if id(leaf) not in copies
        }
    group = Group(jax.tree.map(lambda leaf: copies[id(leaf)], data) if shards > 1 else data, size, shards)
    fresh_width = 1 if jobs[0].prepared.stream else block_width(model, data, len(jobs), size)
    together: dict[tuple[int, int], list[Job]] = {}
    for job in waiting:
        together.setdefault((job.progress.width or fresh_width, job.progress.step), []).append(job)
    return [
        Block(alike[first : first + width * shards], group, width)
        for (width, _), alike in together.items()
        for first in range(0, len(alike), width * shards)
    ]


def _key_data(job: Job, stream: int) -> np.ndarray:
    """The starting stream's key is `jax.random.key(seed)`."""
    return np.array([stream, job.progress.labels["seed"]], np.uint32)


def _start_key(job: Job) -> PRNGKeyArray:
    return _compiled_key(_key_data(job, _START))


def _starting_state(job: Job) -> Any:
    if job.progress.leaves is None:
        return job.prepared.model.begin(_start_key(job), job.prepared.data, job.source.memo)
    return jax.tree.unflatten(jax.tree.structure(state_shapes(job)), job.progress.leaves)
