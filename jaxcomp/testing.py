"""The contract that every model keeps, as checks that you can run on a model of your own."""

import dataclasses
import inspect
import re
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp.core import device
from jaxcomp.core.arrays import is_traced
from jaxcomp.core.model import Prepared, with_array_leaves
from jaxcomp.data.dataset import Dataset
from jaxcomp.fast.registry import FastPath, accelerated, recast, with_paths
from jaxcomp.host import machine
from jaxcomp.runs import stages
from jaxcomp.runs.api import fit, sweep
from jaxcomp.runs.archive import Packer
from jaxcomp.runs.batches import Batch
from jaxcomp.runs.loading import load
from jaxcomp.runs.points import grid, grouped
from jaxcomp.runs.pure import stack, train
from jaxcomp.runs.run import Run

__all__ = ["CHECKS", "Case", "check_contract"]


@dataclasses.dataclass(frozen=True)
class Case:
    """A short run of a model: some tens of steps, enough to cross two blocks of a fast path.

    Attributes:
        model, data: As for `fit`.
        reference: `step` in plain NumPy, `(prepared model, state, sample, t) -> state`. It may return a dict of
            only some of the state's fields.
        other: The model with other numbers. By default, every float is 1% lower.
        diverging: The model with numbers that make it diverge. By default, a run is started from NaN.
        options: `labels`, `sample_weight`, `scale` or `validation`.
        decides_winners: Whether its matrix products must ask for full precision.
        tolerance: Relative and absolute, between paths in float64.
        name: Tells two cases of one model apart.
    """

    model: Any
    data: Any
    reference: Callable[..., Any] | None = None
    other: Any = None
    diverging: Any = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    decides_winners: bool = True
    tolerance: float = 1e-8
    name: str = ""

    def varied(self) -> Any:
        return self.other or jax.tree.map(lambda leaf: leaf * 0.99 if isinstance(leaf, float) else leaf, self.model)

    def prepared(self) -> Prepared:
        prepared = self.model.prepare(Dataset(self.data, **self.options))
        return prepared._replace(data=jax.device_put(prepared.data))

    def fit(self, model: Any = None, **options: Any) -> Run:
        return fit(model or self.model, self.data, **self.options, **options)


def step_is_pure_and_matches_every_fast_path(case: Case) -> None:
    """In float64: under the caller's own jit, vmap and scan, against NumPy, and against each fast path on its own."""
    with jax.enable_x64(True):
        model, data, *_ = case.prepared()
        steps, key = int(model.duration), np.array([0, 3], np.uint32)
        start = jax.jit(stages.init)(model, key, None, data)
        floats = [leaf for leaf in jax.tree.leaves(start) if jnp.issubdtype(leaf.dtype, jnp.floating)]
        assert all(leaf.dtype == jnp.float64 for leaf in floats), "the state is not float64 when JAX has it on"

        def scanned(model: Any) -> Any:
            def update(state: Any, t: Any) -> Any:
                sample = model.draw(stages.training_key(key), data, t)
                after = model.step(state, sample, t)
                chex.assert_trees_all_equal_shapes_and_dtypes(state, after)
                after = jax.tree.map(lambda old, new: jnp.where(model.done(state), old, new), state, after)
                return after, (state, sample, after, model.done(state))

            return jax.lax.scan(update, start, jnp.arange(steps, dtype=jnp.int32))

        with jax.checking_leaks():
            both = jax.device_get(jax.jit(jax.vmap(scanned))(stack([model, model])))
        (end, trail), again = (jax.tree.map(lambda leaf, run=run: leaf[run], both) for run in (0, 1))
        _assert_close(end, again[0], case.tolerance)
        for t in range(steps if case.reference else 0):
            before, sample, after, done = jax.tree.map(lambda leaf, t=t: np.array(leaf[t]), trail)
            if case.reference and not done:
                expected = case.reference(model, before, sample, t)
                if isinstance(expected, dict) and not isinstance(after, dict):
                    after = {field: getattr(after, field) for field in expected}
                _assert_close(after, expected, case.tolerance)
        _assert_paths_match(model, key, data, start, end, case.tolerance)


def _assert_paths_match(model: Any, key: Any, data: Any, start: Any, end: Any, tolerance: float) -> None:
    """Hold the plain loop, and then each fast path alone, against the plain stages and the state at the `end`."""
    inputs: dict[Any, tuple] = {stages.init: (None, data), stages.advance: (start, data, 0, int(model.duration))}
    inputs |= dict.fromkeys((stages.finish, stages.measure), (end, data))
    programs = set()  # A path leaves most stages as they were, and compiling those again would be slow.
    for paths in [(), *((path,) for path in accelerated(model, data).fast_paths)]:
        one = _with_only(paths, model)
        for stage, arguments in inputs.items():
            if stage.__name__ in one.on_host:
                actual = stage(one, key, *arguments)
            elif stage in (stages.finish, stages.measure):
                continue
            else:
                if (program := jax.jit(stage).lower(one, key, *arguments).as_text()) in programs:
                    continue
                programs.add(program)
                actual = jax.jit(stage)(one, key, *arguments)
            plain = (end, model.done(end)) if stage is stages.advance else jax.jit(stage)(model, key, *arguments)
            _assert_close(actual, plain, tolerance)


def every_override_runs(case: Case) -> None:
    """Whatever the plain code calls in a stage is still called there when a subclass overrides it, on any device."""
    cls = type(case.model)
    methods = [name for name, _ in inspect.getmembers(cls, inspect.isfunction) if not name.startswith("_")]

    def calls(names: list[str], speed_up: Callable[..., Any] = accelerated) -> set[tuple[str, str]]:
        noted: set[tuple[str, str]] = set()
        model = recast(case.model, _noting(cls, names, noted))
        model, data, *_ = model.prepare(Dataset(case.data, **case.options))
        fast, key = speed_up(model, data), np.zeros(2, np.uint32)

        def whole_run(fast: Any, key: Any, data: Any, steps: Any) -> Any:
            state = stages.init(fast, key, None, data)
            state = stages.advance(fast, key, state, data, 0, steps)[0] if model.duration else state
            return stages.measure(fast, key, stages.finish(fast, key, state, data), data)

        if fast.on_host:
            case.fit(recast(case.model, type(model)))
        else:
            jax.eval_shape(whole_run, with_array_leaves(fast), key, data, np.int32(1))
        return {call for call in noted if call[0] != "host"}

    model, data, *_ = case.prepared()
    for platform in ("cpu", "gpu"):
        with mock.patch.object(device, "platform", return_value=platform):
            plain = calls(methods, lambda model, data: _with_only((), model))
            # Methods whose overriding leaves the same fast paths are tried together.
            for names in grouped(
                methods, lambda name: accelerated(recast(model, _noting(cls, [name], set())), data).fast_paths
            ):
                missed = {call for call in plain if call[1] in names} - calls(names)
                assert not missed, f"on a {platform}, these stages ignore an overridden method: {sorted(missed)}"


def train_and_measure_match_fit(case: Case) -> None:
    """In float64, under jit and vmap."""
    with jax.enable_x64(True):
        run, (model, data, encoding, *_) = case.fit(seed=4), case.prepared()

        def trained(model: Any, key: Any) -> Any:
            state = train(model, data, key)
            return state, model.measure(state, data)

        both = jax.jit(jax.vmap(trained))(stack([model, model]), jnp.stack([jax.random.key(seed) for seed in (5, 4)]))
        state, measured = jax.tree.map(lambda leaf: np.asarray(leaf[1]), both)
        _assert_close(model.report(state, measured, encoding)[0], run.internal_state, case.tolerance)
        shared = measured.keys() & run.metrics.keys()
        _assert_close(
            {name: measured[name] for name in shared}, {name: run.metrics[name] for name in shared}, case.tolerance
        )


def runs_under_vmap_match_runs_alone(case: Case) -> None:
    """As on an accelerator, in float64. A run that diverges is flagged, and harms no other."""
    models, start = [case.model, case.varied(), case.diverging or case.model], Batch.start

    def poisoned(batch: Batch) -> Any:
        seeds = np.resize([job.progress.labels["seed"] for job in batch.jobs], batch.slots)
        factors = np.where((seeds == 2) & (case.diverging is None), np.nan, 1).squeeze()
        return jax.tree.map(
            lambda leaf: (leaf.T * factors).T if leaf.dtype.kind == "f" else leaf, jax.device_get(start(batch))
        )

    with jax.enable_x64(True):
        with mock.patch.object(device, "platform", return_value="gpu"), mock.patch.object(Batch, "start", poisoned):
            points = [{"which": index, "seed": index} for index in range(3)]
            runs = sweep(lambda which: models[which], case.data, points, **case.options)
        assert list(runs.table.status) == ["finished", "finished", "diverged"], runs.table
        for index in range(2):
            alone = case.fit(models[index], seed=index)
            _assert_close((runs[index].state, runs[index].metrics), (alone.state, alone.metrics), case.tolerance)


def new_numbers_add_no_trace(case: Case) -> None:
    case.fit()
    with mock.patch.object(stages, "training_key", wraps=stages.training_key) as training_key:
        case.fit(case.varied(), seed=7)
        sweep(case.varied(), case.data, grid(seed=[8, 9]), **case.options)
    assert not is_traced([call.args for call in training_key.call_args_list]), "new numbers traced the model again"


def the_same_seed_gives_the_same_bits(case: Case) -> None:
    """Whether the run is cut by history, stopped and resumed, saved and loaded, or one of a batch."""
    before = jax.tree.map(lambda leaf: np.array(leaf, copy=True), case.data)
    whole = case.fit(seed=5)
    assert whole.status == "finished" and set(whole.metrics) & set(case.model.goals), whole
    steps = int(whole.internal_model.duration)
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, saved = Path(folder, "checkpoint.npz"), Path(folder, "run.npz")
        case.fit(seed=5, until=steps * 2 // 3, checkpoint=checkpoint)
        whole.save(saved)
        packer = Packer()
        packer.pack(whole)
        loaded = load(saved, packer.names.values())
        batched = sweep(case.model, case.data, grid(seed=range(5, 6 + 4 * machine.cores())), **case.options)[0]
        for run in (case.fit(seed=5, every=steps // 3 + 1), case.fit(seed=5, checkpoint=checkpoint), loaded, batched):
            chex.assert_trees_all_equal(run.state, whole.state)
            np.testing.assert_equal(run.metrics, whole.metrics)
            assert run.model == whole.model
    np.testing.assert_equal(jax.tree.leaves(jax.tree.map(np.asarray, case.data)), jax.tree.leaves(before))


def it_lowers_for_accelerators_exactly(case: Case) -> None:
    """A CPU test would show neither products rounded to TF32 or bfloat16, nor sums in varying order."""
    model, data, *_ = case.prepared()

    leaves = jax.jit(lambda seed: jax.tree.leaves(train(model, data, jax.random.key(seed))))
    with mock.patch.object(device, "platform", return_value="gpu"):
        program = jax.export.export(leaves, platforms=("cuda", "tpu"))(np.uint32(0)).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*xf32>.*", program)
    rough = [product for product in products if "HIGHEST" not in product]
    assert not (case.decides_winners and rough), f"a product leaves its precision to the device: {rough[0]}"
    assert not _unordered_sums(program), "a scatter-add sums in varying order on a GPU, so reruns would differ"


CHECKS = (
    step_is_pure_and_matches_every_fast_path,
    every_override_runs,
    train_and_measure_match_fit,
    runs_under_vmap_match_runs_alone,
    new_numbers_add_no_trace,
    the_same_seed_gives_the_same_bits,
    it_lowers_for_accelerators_exactly,
)


def check_contract(case: Case) -> None:
    """Run all of `CHECKS`. To see each one as a test of its own, parametrize over them."""
    for check in CHECKS:
        check(case)


def _with_only(paths: tuple[FastPath, ...], model: Any) -> Any:
    cls: Any = type(model)
    return recast(model, with_paths(cls, paths, True))


def _noting(cls: type, names: list[str], noted: set[tuple[str, str]]) -> type:
    """A subclass that overrides these methods, only to note in which stage each is called."""

    def override(name: str) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any, **options: Any) -> Any:
            codes = (frame.f_code for frame, _ in traceback.walk_stack(None))
            noted.add((next((code.co_name for code in codes if code.co_filename == stages.__file__), "host"), name))
            return getattr(super(subclass, self), name)(*arguments, **options)

        return method

    subclass: Any = type(cls.__name__, (cls,), {"__module__": "__main__"} | {name: override(name) for name in names})
    return subclass


def _unordered_sums(program: str) -> list[str]:
    """The shapes of the indices of float scatter-adds that may write twice to one place."""
    scatter = (
        r'"stablehlo.scatter"(?!.*unique_indices = true).*\n.*\n'
        r".*stablehlo.add.*f32>.*\n.*\n.*?: \(tensor<[^>]*>, tensor<([^>]*)>"
    )
    return [shape for shape in re.findall(scatter, program) if any(int(size) > 1 for size in shape.split("x")[:-2])]


def _assert_close(actual: Any, expected: Any, tolerance: float) -> None:
    for (path, leaf), other in zip(jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(leaf, other, tolerance, tolerance, err_msg=jax.tree_util.keystr(path))
