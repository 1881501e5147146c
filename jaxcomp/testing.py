"""The contract that every model keeps, as checks that you can run on a model of your own."""

import dataclasses
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp.core.model import Prepared, with_array_leaves
from jaxcomp.data.dataset import Dataset
from jaxcomp.runs import blocks
from jaxcomp.runs.api import fit, sweep
from jaxcomp.runs.archive import Packer
from jaxcomp.runs.devices import compiled_advance
from jaxcomp.runs.loading import load
from jaxcomp.runs.points import grid
from jaxcomp.runs.run import Run

__all__ = ["CHECKS", "Case", "check_contract"]


@dataclasses.dataclass(frozen=True)
class Case:
    """A short run of a model: some tens of steps, enough to cross two blocks of a tuned path.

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


def step_is_pure_and_matches_the_tuned_path(case: Case) -> None:
    """In float64, under the caller's own jit, vmap and scan, and against NumPy."""
    with jax.enable_x64(True):
        model, data, *_ = case.prepared()
        steps, key = int(model.duration), jax.random.key(3)
        start = jax.jit(type(model).init)(model, key, data)
        floats = [leaf for leaf in jax.tree.leaves(start) if jnp.issubdtype(leaf.dtype, jnp.floating)]
        assert all(leaf.dtype == jnp.float64 for leaf in floats), "the state is not float64 when JAX has it on"

        def scanned(model: Any) -> Any:
            def update(state: Any, t: Any) -> Any:
                sample = model.draw(key, data, t)
                after = model.step(state, sample, t)
                chex.assert_trees_all_equal_shapes_and_dtypes(state, after)
                after = jax.tree.map(lambda old, new: jnp.where(model.done(state), old, new), state, after)
                return after, (state, sample, after, model.done(state))

            return jax.lax.scan(update, start, jnp.arange(steps, dtype=jnp.int32))

        twice = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), with_array_leaves(model))
        with jax.checking_leaks():
            lanes = jax.device_get(jax.jit(jax.vmap(scanned))(twice))
        (end, trail), again = (jax.tree.map(lambda leaf, lane=lane: leaf[lane], lanes) for lane in (0, 1))
        _assert_close(end, again[0], case.tolerance)
        arguments = (with_array_leaves(model), start, jax.random.key_data(key), data, np.int32(0), np.int32(steps))
        _assert_close(compiled_advance(1)(*arguments)[0], end, case.tolerance)
        for t in range(steps if case.reference else 0):
            before, sample, after, done = jax.tree.map(lambda leaf, t=t: np.array(leaf[t]), trail)
            if case.reference and not done:
                expected = case.reference(model, before, sample, t)
                if isinstance(expected, dict) and not isinstance(after, dict):
                    after = {field: getattr(after, field) for field in expected}
                _assert_close(after, expected, case.tolerance)


def runs_under_vmap_match_runs_alone(case: Case) -> None:
    """In float64; and a run that diverges is flagged, and harms no other."""
    models = [case.model, case.varied(), case.diverging or case.model]
    begin = type(case.model).begin

    def poisoned(model: Any, key: Any, *rest: Any) -> Any:
        state = jax.device_get(begin(model, key, *rest))
        if case.diverging or jax.random.key_data(key)[-1] != 2:
            return state
        return jax.tree.map(lambda leaf: np.full_like(leaf, np.nan) if leaf.dtype.kind == "f" else leaf, state)

    with jax.enable_x64(True):
        with (
            mock.patch.object(blocks, "block_width", return_value=4),
            mock.patch.object(type(case.model), "begin", poisoned),
        ):
            points = [{"which": index, "seed": index} for index in range(3)]
            runs = sweep(lambda which: models[which], case.data, points, **case.options)
        assert list(runs.table.status) == ["finished", "finished", "diverged"], runs.table
        for index in range(2):
            _assert_close(runs[index].state, case.fit(models[index], seed=index).state, case.tolerance)


def new_numbers_add_no_trace(case: Case) -> None:
    case.fit()
    cls = type(case.model)
    with mock.patch.object(cls, "advance", side_effect=AssertionError("new numbers traced the model again")):
        case.fit(case.varied(), seed=7)
        sweep(case.varied(), case.data, grid(seed=[8, 9]), **case.options)


def the_same_seed_gives_the_same_bits(case: Case) -> None:
    """However the run is cut: by history, by a stop and a checkpoint, or by saving and loading."""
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
        for run in (case.fit(seed=5, every=steps // 3 + 1), case.fit(seed=5, checkpoint=checkpoint), loaded):
            chex.assert_trees_all_equal(run.state, whole.state)
            np.testing.assert_equal(run.metrics, whole.metrics)
            assert run.model == whole.model
    np.testing.assert_equal(jax.tree.leaves(jax.tree.map(np.asarray, case.data)), jax.tree.leaves(before))


def it_lowers_for_accelerators_exactly(case: Case) -> None:
    """A CPU test would show neither products rounded to TF32 or bfloat16, nor sums in varying order."""
    model, data, *_ = case.prepared()

    def whole_run(key: Any, stop: Any) -> Any:
        return model.finish(model.advance(model.init(key, data), key, data, jnp.int32(0), stop), data)

    leaves = jax.jit(lambda seed, stop: jax.tree.leaves(whole_run(jax.random.key(seed), stop)))
    program = jax.export.export(leaves, platforms=("cuda", "tpu"))(np.uint32(0), np.int32(1)).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*xf32>.*", program)
    rough = [product for product in products if "HIGHEST" not in product]
    assert not (case.decides_winners and rough), f"a product leaves its precision to the device: {rough[0]}"
    assert not _unordered_sums(program), "a scatter-add sums in varying order on a GPU, so reruns would differ"


CHECKS = (
    step_is_pure_and_matches_the_tuned_path,
    runs_under_vmap_match_runs_alone,
    new_numbers_add_no_trace,
    the_same_seed_gives_the_same_bits,
    it_lowers_for_accelerators_exactly,
)


def check_contract(case: Case) -> None:
    """Run all of `CHECKS`. To see each one as a test of its own, parametrize over them."""
    for check in CHECKS:
        check(case)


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
