"""Jobs that can share compiled code, stacked into batches that go from `init` to `measure` together."""

import dataclasses
from collections.abc import Callable, Collection, Hashable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcomp.core.arrays import precision_of, size_in_bytes
from jaxcomp.core.device import on_cpu, usable_devices
from jaxcomp.core.model import Metrics, Model, with_array_leaves
from jaxcomp.fast import accelerated
from jaxcomp.fast.registry import recast
from jaxcomp.host.machine import cores, require_memory
from jaxcomp.host.threads import threaded_map, with_caller_config
from jaxcomp.runs import stages
from jaxcomp.runs.devices import batch_width, compiled_stage, placed
from jaxcomp.runs.jobs import Job

_COPIES = 4  # A step holds the old state, the new one, and temporaries of their size.
_CHUNK_SECONDS = 0.25

# On a CPU, Python's work for a call is a good part of a small run, so up to 16 such runs share each call.
_SLOTS, _SMALL_STATE, _SMALL_DATA = 16, 2**16, 2**20
_BATCHES_A_CORE = 4  # So that no core waits long for the last batch of another.

_init = jax.jit(stages.init)
_seen: set[int] = set()


class Outcome(NamedTuple):
    """One run's finished state, and its `measure` on the training data and on any validation data."""

    state: Any
    measured: Metrics
    held_out: Metrics | None


@dataclasses.dataclass(eq=False)
class Group:
    """What the batches of one structure share.

    Attributes:
        model: One of the models, with its fast paths.
        data, validation: On each device.
        size: The bytes that one run needs.
        shards: The number of devices that a batch spans.
        turns: How many runs a compiled call has room for, to take them one after another.
        chunk: Steps in one compiled call: enough to hide the host, few enough for Ctrl-C to answer.
    """

    model: Any
    data: Any
    validation: Any
    size: int
    shards: int
    turns: int
    chunk: int = 1

    def took(self, steps: int, seconds: float) -> None:
        if steps >= self.chunk or seconds > _CHUNK_SECONDS:
            self.chunk = max(1, int(steps * min(32, _CHUNK_SECONDS / max(seconds, 1e-6))))


class Batch:
    """Jobs of one group, at one step, with `width` of them under a `vmap`. Spare slots repeat the last job."""

    def __init__(self, jobs: Sequence[Job], group: Group, width: int) -> None:
        self.jobs, self.group, self.width = jobs, group, width
        self.slots = width * group.shards if width * group.shards > 1 else group.turns

    def start(self) -> Any:
        """The stacked state of the jobs, where each left off."""
        self._stack_settings()
        if self.jobs[0].progress.leaves is None:
            return self._call(stages.init, None, range(len(self.jobs)), self.group.data)
        structure = jax.tree.structure(state_shapes(self.jobs[0]))
        return self._stack([jax.tree.unflatten(structure, job.progress.leaves or ()) for job in self.jobs])

    def advance(self, state: Any, chosen: Sequence[int], start: int, stop: int) -> tuple[Any, np.ndarray]:
        """The state of the chosen jobs at `stop`, and whether each is done."""
        data = self.jobs[0].prepared.stream or self.group.data
        state, done = self._call(stages.advance, state, chosen, data, np.int32(start), np.int32(stop))
        return jax.block_until_ready(state), np.atleast_1d(np.asarray(done))

    def outcomes(self, state: Any, chosen: Sequence[int]) -> list[Outcome]:
        """`finish` and `measure` for the chosen jobs."""
        group = self.group
        if type(group.model).finish is not Model.finish:
            state = self._call(stages.finish, state, chosen, group.data)
        with precision_of(state):
            measured = self._call(stages.measure, state, chosen, self.jobs[0].prepared.stream or group.data)
            held_out = None if group.validation is None else self._call(stages.measure, state, chosen, group.validation)
        return self.split(jax.tree.map(np.asarray, Outcome(state, measured, held_out)), chosen)

    def compile_ahead(self, state: Any, pool: Executor) -> None:
        """Have a spare thread compile `measure` while this one compiles `advance`, unless an earlier call did."""
        arguments = (self._models, self._keys, state), _span([0]), (self.group.data,)
        leaves, structure = jax.tree.flatten(arguments)
        form = hash((structure, *map(np.shape, leaves)))
        if form not in _seen and type(self._models).finish is Model.finish and "measure" not in self._models.on_host:
            _seen.add(form)
            pool.submit(with_caller_config(lambda: self._compiled(stages.measure).lower(*arguments).compile()))

    def bytes_needed(self) -> int:
        """On each device, for the most demanding stage, as the compiler reports it."""
        self._stack_settings()
        data, chosen, step = self.group.data, _span([0]), np.int32(0)
        state = self._compiled(stages.init).eval_shape((self._models, self._keys, None), chosen, (data,))
        finished = self._compiled(stages.finish).eval_shape((self._models, self._keys, state), chosen, (data,))
        calls = [(stages.init, None, data), (stages.advance, state, data, step, step), (stages.measure, finished, data)]
        calls += [(stages.finish, state, data)] * (type(self._models).finish is not Model.finish)
        calls += [(stages.measure, finished, self.group.validation)] * (self.group.validation is not None)

        def needed(call: tuple[Any, ...]) -> int:
            stage, state, *shared = call
            lowered = self._compiled(stage).lower((self._models, self._keys, state), chosen, tuple(shared))
            usage = lowered.compile().memory_analysis()
            return usage.temp_size_in_bytes + usage.output_size_in_bytes + size_in_bytes(state) // self.group.shards

        return max(threaded_map(needed, calls))

    def split(self, stacked: Any, chosen: Sequence[int]) -> list[Any]:
        """The part of each chosen job."""
        if self.slots == 1:
            return [stacked]
        leaves, structure = jax.tree.flatten(stacked)
        leaves = list(map(np.asarray, leaves))
        return [jax.tree.unflatten(structure, [leaf[slot, ...] for leaf in leaves]) for slot in chosen]

    def _call(self, stage: Callable[..., Any], state: Any, chosen: Sequence[int], *shared: Any) -> Any:
        if stage.__name__ in self.group.model.on_host:
            return stage(recast(self.jobs[0].prepared.model, type(self.group.model)), self._keys, state, *shared)
        return self._compiled(stage)((self._models, self._keys, state), _span(chosen), shared)

    def _compiled(self, stage: Callable[..., Any]) -> Any:
        return compiled_stage(stage, self.slots, self.width, self.group.shards, on_cpu())

    def _stack_settings(self) -> None:
        models = {id(job.prepared): job.prepared.model for job in self.jobs}
        models = {place: with_array_leaves(model) for place, model in models.items()}
        self._models = recast(self._stack([models[id(job.prepared)] for job in self.jobs]), type(self.group.model))
        self._keys = self._stack([_key(job) for job in self.jobs])

    def _stack(self, trees: list[Any]) -> Any:
        if self.slots == 1:
            return trees[0]
        padded = np.minimum(np.arange(self.slots), len(trees) - 1)
        return placed(jax.tree.map(lambda *leaves: np.array(leaves)[padded], *trees), self.group.shards, split=True)


def form_batches(jobs: Sequence[Job], chosen: Collection[Job], total: int) -> list[Batch]:
    """The batches of the `chosen` jobs, in a sweep of `total` runs.

    Their shapes do not depend on which are chosen, so that a resumed, halved or shared sweep keeps its compiled code.
    """
    copies: dict[int, Any] = {}
    return [batch for alike in alike_jobs(jobs) for batch in _divide(alike, chosen, copies, total)]


def alike_jobs(jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs in groups that have one structure and one dataset."""
    groups: dict[Hashable, list[Job]] = {}
    by_prepared: dict[int, list[Job]] = {}
    for job in jobs:
        if id(job.prepared) not in by_prepared:
            by_prepared[id(job.prepared)] = groups.setdefault(_kind(job), [])
        by_prepared[id(job.prepared)].append(job)
    return list(groups.values())


def state_shapes(job: Job) -> Any:
    """The shapes and dtypes of a job's state, without computing it."""
    model = accelerated(*job.prepared[:2])
    return _init.eval_shape(with_array_leaves(model), _key(job), None, _essentials(model, job))


def _essentials(model: Any, job: Job) -> Any:
    """A fast path may need only a part of the data, whose shapes vary less."""
    return model.essentials(job.prepared.data) if hasattr(model, "essentials") else job.prepared.data


def _kind(job: Job) -> Hashable:
    leaves, structure = jax.tree.flatten(job.prepared.model)
    data, data_structure = jax.tree.flatten((job.prepared.data, job.prepared.validation))
    shapes = tuple((np.shape(leaf), np.result_type(leaf).kind) for leaf in leaves)
    return structure, shapes, data_structure, tuple(id(leaf) if np.ndim(leaf) else float(leaf) for leaf in data)


def _group(jobs: list[Job], copies: dict[int, Any], total: int) -> Group:
    prepared = jobs[0].prepared
    model = accelerated(prepared.model, prepared.stream or prepared.data)
    size, data = size_in_bytes(state_shapes(jobs[0])), (_essentials(model, jobs[0]), prepared.validation)
    require_memory(_COPIES * size, f"one run of this {type(model).__name__}")
    shards = 1 if len(jobs) == 1 or model.on_host else len(usable_devices())
    if shards > 1:
        copies |= {id(a): placed(a, shards, split=False) for a in jax.tree.leaves(data) if id(a) not in copies}
        data = jax.tree.map(lambda leaf: copies[id(leaf)], data)
    is_small = size <= _SMALL_STATE and size_in_bytes(data) <= _SMALL_DATA
    takes_turns = total > _BATCHES_A_CORE * cores() and on_cpu() and not model.on_host
    turns = _SLOTS if is_small and takes_turns else 1
    return Group(model, *data, _COPIES * size, shards, turns)


def _divide(jobs: list[Job], chosen: Collection[Job], copies: dict[int, Any], total: int) -> list[Batch]:
    waiting = sorted((job for job in jobs if job in chosen), key=lambda job: -job.until)
    if not waiting:
        return []
    group, together, batches = _group(jobs, copies, total), dict[tuple[int, int, bool], list[Job]](), []
    size = group.size + _COPIES * size_in_bytes(group.data)
    fresh_width = 1
    if not group.model.on_host:
        fresh_width = batch_width(len(jobs), size, lambda width: Batch(jobs[:1], group, width).bytes_needed())
    for job in waiting:
        width = 1 if group.model.on_host else job.progress.width or fresh_width
        together.setdefault((width, job.progress.step, job.progress.leaves is None), []).append(job)
    for (width, *_), alike in together.items():
        count = width * group.shards
        count = count if count > 1 else min(group.turns, -(-len(waiting) // (_BATCHES_A_CORE * cores())))
        batches += [Batch(alike[first : first + count], group, width) for first in range(0, len(alike), count)]
    return batches


def _key(job: Job) -> np.ndarray:
    """The words of `jax.random.key(seed)`."""
    return np.array([0, job.progress.labels["seed"]], np.uint32)


def _span(chosen: Sequence[int]) -> np.ndarray:
    return np.array([chosen[0], chosen[-1] + 1], np.int32)
