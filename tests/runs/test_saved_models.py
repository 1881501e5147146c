"""A finished run of every model, and a stopped checkpoint of each that takes steps, as a release wrote them.

They must open, predict the same and resume ever after. `python -m tests.runs.test_saved_models` writes the files of a
new model or a new format, and leaves the existing ones as they are.
"""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.runs.archive import VERSION

FOLDER = Path(__file__).with_name("saved")


def scattered(*shape):
    """Numbers from 0 to 1 that are the same on every machine and every version of NumPy."""
    return (np.arange(np.prod(shape)) ** 2 * 7919 % 1009 / 1009).reshape(shape)


X = scattered(40, 3) * [4, 2, 1] + 10
CLASSES = np.where(X[:, 0] > 12, "high", "low")
PHOTOGRAPHS = [scattered(24, 30)]
LISSOM = jc.LISSOM((4, 4), afferent_radius=2, inhibitory_radius=2, excitatory_radius=1, excitatory_limit=1, steps=8)

# Each model with its data, the step at which its checkpoint stops, and something to predict on.
CALLS = {
    type(model).__name__: (model, *rest)
    for model, *rest in [
        (jc.SOM((2, 3), steps=600), (X, CLASSES), 550, X),
        (jc.BatchSOM((2, 3), epochs=4), X, 2, X),
        (jc.Competitive(4, steps=600), X, 550, X),
        (jc.LVQ(2, steps=600), (X, CLASSES), 550, X),
        (jc.NeuralGas(4, 60), X, 30, X),
        (jc.GrowingNeuralGas(7, 120, interval=10, max_age=4, utility=20), X, 45, X),
        (jc.GrowingGrid(12, 900, interval=40), X, 550, X),
        (jc.FieldSOM((5, 5), settling=20, steps=20), X[:, :2], 10, X[:, :2]),
        (jc.PseudoInverseRBF(5), (X, X.prod(1)), None, X),
        (jc.HybridRBF(5, solver="lms", steps=60), (X, X.prod(1)), 30, X),
        (jc.GradientRBF(4, task="classification", steps=20, batch=8), (X, CLASSES), 10, X),
        (jc.FaceUnitRBF(pro=2), (scattered(40, 9), CLASSES), None, scattered(40, 9)),
        (jc.TSPRing(decay=0.7), X[:, :2], 2, None),
        (jc.NeuralField(size=6, steps=50), scattered(6, 8), 40, None),
        (LISSOM, None, 4, scattered(2, *LISSOM.retina)),
        (jc.RetinotopicMap((3, 4), 3, steps=6), PHOTOGRAPHS, 3, PHOTOGRAPHS),
    ]
}
SAVED = [(folder, name) for folder in sorted(FOLDER.glob("models-*")) for name in CALLS]


def facts(run, x):
    found = {f"state{jax.tree_util.keystr(path)}": leaf for path, leaf in jax.tree.leaves_with_path(run.state)}
    found |= run.metrics | run.details | ({} if x is None else {"predictions": run.predict(x)})
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def assert_as_then(run, folder, name, tolerance):
    now = facts(run, CALLS[name][3])
    for fact, then in json.loads((folder / f"{name}.json").read_text()).items():
        if np.asarray(then).dtype.kind == "f":
            np.testing.assert_allclose(now[fact], then, tolerance, tolerance, err_msg=fact)
        else:
            assert now[fact] == then, fact


def test_every_model_has_a_call():
    models = {name for name in jc.__all__ if name[0].isupper() and getattr(getattr(jc, name), "goals", None)}
    assert models - {"PrototypeModel"} == set(CALLS)


@pytest.mark.parametrize(("folder", "name"), SAVED, ids=lambda value: getattr(value, "name", value))
def test_a_finished_run_opens_whole_and_predicts_the_same(folder, name):
    assert_as_then(jc.load(folder / f"{name}.npz"), folder, name, 1e-5)


@pytest.mark.parametrize(("folder", "name"), SAVED, ids=lambda value: getattr(value, "name", value))
def test_the_same_call_ends_as_it_did_and_resumes_from_its_checkpoint(folder, name, tmp_path):
    model, data, until, _ = CALLS[name]
    assert_as_then(jc.fit(model, data), folder, name, 1e-3)
    if until:
        checkpoint = shutil.copy(folder / f"{name}-stopped.npz", tmp_path)
        assert jc.load(checkpoint).step == until
        assert_as_then(jc.fit(model, data, checkpoint=checkpoint), folder, name, 1e-3)


if __name__ == "__main__":
    folder = FOLDER / f"models-{VERSION}"
    for name, (model, data, until, x) in CALLS.items():
        if not (folder / f"{name}.npz").exists():
            run = jc.fit(model, data)
            run.save(folder / f"{name}.npz")
            (folder / f"{name}.json").write_text(json.dumps(facts(run, x)))
            if until:
                jc.fit(model, data, until=until, checkpoint=folder / f"{name}-stopped.npz")
    for lock in folder.glob(".*.lock"):
        lock.unlink()
