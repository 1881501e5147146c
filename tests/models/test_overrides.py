"""Whichever method a subclass overrides changes the result as its equations say."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp import testing
from jaxcomp.fast import registry
from tests.models.fields.cases import small_lissom

X = np.random.default_rng(0).random((200, 2))
START = X[:16]


@jc.pytree
class Drifting(jc.SOM):
    drift: float = 0.0

    def step(self, state, x, t):
        return type(state)(super().step(state, x, t).weights + self.drift)


def test_a_sweep_over_a_new_term_applies_it():
    runs = jc.sweep(Drifting((4, 4), 0.0, 1.0, 50, start=START), X, jc.grid(drift=[0, 0.01, 0.02]))
    for run in runs:
        np.testing.assert_allclose(run.state.weights, START + 50 * run.model.drift, atol=1e-5)


def test_an_own_draw_may_bring_missing_values_into_complete_data():
    class FirstFeature(jc.SOM):
        def draw(self, key, data, t):
            return super().draw(key, data, t).at[1].set(jnp.nan)

    weights = jc.fit(FirstFeature((4, 4), steps=50, start=START), X).state.weights
    np.testing.assert_allclose(weights[:, 1], START[:, 1], atol=1e-6)
    assert np.isfinite(weights).all() and abs(weights - START).max() > 0.1


def test_finish_comes_before_the_metrics_and_predict_serves_the_run():
    class Collapsed(jc.SOM):
        def finish(self, state, data):
            return type(state)(0 * state.weights)

        def predict(self, state, x):
            return 7 + super().predict(state, x)

    run = jc.fit(Collapsed((4, 4), steps=5), X)
    assert run.metrics["quantization_error"] == pytest.approx(np.linalg.norm(X - X.mean(0), axis=1).mean(), 1e-5)
    assert set(run.predict(X)) == set(np.asarray(run.as_function()(X))) == {7}


@pytest.mark.parametrize("rows", [200, 100_000])
def test_a_batch_map_moves_as_its_subclass_says(rows):
    class Halved(jc.BatchSOM):
        def moved(self, state, sums, t):
            return type(state)((state.weights + super().moved(state, sums, t).weights) / 2)

    x = np.resize(X, (rows, 2))
    whole, half = (jc.fit(cls((4, 4), 1.0, 1, start=START), x).state.weights for cls in (jc.BatchSOM, Halved))
    np.testing.assert_allclose(half, (START + whole) / 2, atol=1e-5)


def test_a_changed_batch_step_is_never_streamed_past(tmp_path):
    class Still(jc.BatchSOM):
        def step(self, state, data, t):
            return state

    np.save(tmp_path / "x.npy", X)
    model = Still((4, 4), start=START)
    np.testing.assert_allclose(jc.fit(model, np.load(tmp_path / "x.npy", "r")).state.weights, START, atol=1e-6)
    with pytest.raises(ValueError, match="cannot stream"):
        jc.fit(model, X, stream=True)


def test_a_field_uses_its_own_kernel():
    class Unconnected(jc.NeuralField):
        def kernel(self, distance):
            return 0 * super().kernel(distance)

    given = np.random.default_rng(0).random((9, 9)) * 3
    own, expected = (
        jc.fit(m, given) for m in (Unconnected(steps=40), jc.NeuralField(excitation=0, inhibition=0, steps=40))
    )
    np.testing.assert_allclose(own.state.potential, expected.state.potential, atol=1e-5)
    assert abs(own.state.potential - jc.fit(jc.NeuralField(steps=40), given).state.potential).max() > 0.01


def test_a_sheet_that_never_fires_learns_no_receptive_field():
    class Silent(jc.LISSOM):
        def fire(self, total, t):
            return 0 * total

    model = registry.recast(small_lissom, Silent)
    np.testing.assert_allclose(jc.fit(model).state.afferent, jc.fit(model, until=0).state.afferent, atol=1e-6)


def test_a_model_may_have_only_a_score_on_the_host():
    @jc.pytree
    class Counter(jc.Model):
        steps: int = 5
        goals: ClassVar = {"total": "max"}

        def init(self, key, x):
            return jnp.zeros(())

        def step(self, state, x, t):
            return state + 1

        def score(self, state, x, encoding):
            return {"total": float(state) * len(x)}

    assert jc.fit(Counter(), X, validation=X[:10]).metrics == {"total": 1000, "validation_total": 50}


def test_the_contract_catches_a_fast_path_that_skips_a_method(monkeypatch):
    class Hasty(jc.Competitive):
        pass

    monkeypatch.setattr(registry, "FAST_PATHS", [])

    @registry.fast_path()
    class Skipping(Hasty):
        def advance(self, state, key, data, start, stop):
            return state

    case = testing.Case(Hasty(4, steps=5), X)
    with pytest.raises(AssertionError, match=r"ignore an overridden method.*step"):
        testing.every_override_runs(case)
    with pytest.raises(AssertionError, match="weights"):
        testing.step_is_pure_and_matches_every_fast_path(case)
