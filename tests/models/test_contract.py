"""Every exported model keeps the contract, on the `CASES` in its family's cases.py or else on random rows."""

import importlib
from pathlib import Path

import chex
import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp import testing
from jaxcomp.data.dataset import split_pair
from jaxcomp.fast.batch import StreamedBatchSOM
from jaxcomp.fast.registry import FAST_PATHS, accelerated
from jaxcomp.testing import CHECKS, Case


def all_cases():
    families = sorted(path.parent.name for path in Path(__file__).parent.glob("*/cases.py"))
    cases = [case for family in families for case in importlib.import_module(f"tests.models.{family}.cases").CASES]
    names = [getattr(jc, name) for name in jc.__all__ if name[0].isupper()]
    exported = {value for value in names if isinstance(value, type) and issubclass(value, jc.Model)}
    without_case = sorted(exported - {type(case.model) for case in cases} - {jc.Model, jc.PrototypeModel}, key=str)
    rows = np.random.default_rng(0).normal(size=(60, 3))
    return cases + [Case(model(), rows) for model in without_case]


def name_of(case):
    return f"{type(case.model).__name__}{case.name and '-'}{case.name}"


CASES = all_cases()
IN_FLOAT64 = (testing.train_and_measure_match_fit, testing.runs_under_vmap_match_runs_alone)
FACES = Case(jc.FaceUnitRBF(size=4), (np.random.default_rng(0).random((40, 9, 7)), np.arange(40) % 2), name="shrunk")
PREDICTING = [case for case in [*CASES, FACES] if not isinstance(case.model, jc.TSPRing | jc.NeuralField)]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_contract(case, check, request):
    if check in IN_FLOAT64:
        request.getfixturevalue("quick_compiler")
    check(case)


@pytest.mark.parametrize("case", PREDICTING, ids=name_of)
def test_a_new_number_of_rows_gets_the_same_answers_and_compiles_nothing(case, compilations):
    run, x = case.fit(), split_pair(case.data)[0]
    rows = np.random.default_rng(0).random((11, *case.model.retina)) if x is None else x
    whole = run.predict(rows)
    compilations.clear()
    np.testing.assert_array_equal(run.predict(rows[1:]), whole[1:])
    assert compilations == []


@pytest.mark.parametrize(
    "model",
    [jc.SOM((64, 64), 0.1, 2.0, 50), jc.GrowingNeuralGas(3000, 50), jc.TSPRing(), jc.LISSOM((8, 8))],
    ids=lambda model: type(model).__name__,
)
def test_advance_works_in_a_jit_that_closes_over_large_arrays(model):
    """They become constants, on which XLA has aborted the process inside one kernel."""
    x = None if isinstance(model, jc.LISSOM) else np.random.default_rng(0).random((3000, 2))
    (model, data, *_), key = model.prepare(x), jax.random.key(0)
    arguments = (jax.jit(model.init)(key, data), key, data, np.int32(0), np.int32(2))
    closed = jax.jit(lambda: model.advance(*arguments))()
    chex.assert_trees_all_close(closed, jax.jit(model.advance)(*arguments), rtol=1e-4, atol=1e-5)


def test_every_fast_path_has_a_case():
    """Streams are checked in `tests/runs/test_stream.py`."""
    used = {path.cls for case in CASES for path in accelerated(*case.prepared()[:2]).fast_paths}
    assert {path.cls for path in FAST_PATHS} - used == {StreamedBatchSOM}
