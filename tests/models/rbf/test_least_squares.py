import dataclasses
import tracemalloc

import jax
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.interpolate import RBFInterpolator
from sklearn.linear_model import Ridge

import jaxcomp as jc
from jaxcomp.core.rows import Rows
from jaxcomp.fast import least_squares, normal_equations
from jaxcomp.models.rbf.design import Problem
from tests.models.rbf import oracles
from tests.models.rbf.cases import X, Y

NEW = np.random.default_rng(2).normal(size=(20, 5))
MANY = np.random.default_rng(3).normal(size=(3_000, 5))
NOISY = np.sin(MANY[:, 0]) + 0.1 * np.random.default_rng(4).normal(size=len(MANY))


def test_xor_has_its_exact_weights():
    x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    run = jc.fit(jc.PseudoInverseRBF([[1, 1], [0, 0]], width=0.5**0.5), (x, [0, 1, 1, 0]), scale=False)
    np.testing.assert_allclose([*run.state.weights[:, 0], *run.state.bias], [-2.502650, -2.502650, 2.841347], atol=1e-6)


def test_rows_that_disagree_get_their_mean():
    run = jc.fit(jc.PseudoInverseRBF([0, 0, 1]), ([0, 0, 1], [0.9, 1.1, 2]))
    np.testing.assert_allclose(run.predict([0, 1]), [1, 2], atol=1e-9)


@pytest.mark.filterwarnings("ignore:`degree`")
@pytest.mark.parametrize("basis", oracles.BASES)
def test_a_center_on_every_sample_interpolates_as_scipy_does(basis):
    width, y = 8.0, 1e6 * Y
    run = jc.fit(jc.PseudoInverseRBF(X, width=width, basis=basis, bias=False), (X, y), scale=False)
    epsilon = 1 / width / (2**0.5 if basis == "gaussian" else 1)
    scipy = RBFInterpolator(X, y, kernel=basis, epsilon=epsilon, degree=-1)
    assert np.linalg.cond(oracles.responses(run.state, X)) > 1e7
    np.testing.assert_allclose(run.predict(X), y, atol=0.1)
    np.testing.assert_allclose(run.predict(NEW), scipy(NEW), atol=10)


@settings(max_examples=12)
@given(width=st.floats(0.5, 30), offset=st.sampled_from([0, 1e6]), constant=st.booleans(), twice=st.booleans())
def test_ill_conditioned_fits_match_lstsq(width, offset, constant, twice):
    x = np.where(constant & (np.arange(5) == 4), 7, np.tile(X[:30], (2, 1)) if twice else X)
    run = jc.fit(jc.PseudoInverseRBF(x[::2], width=width), (x, Y + offset))
    np.testing.assert_allclose(run.predict(x) - offset, oracles.least_squares_fit(run.state, x, Y), atol=1e-4)


def test_ridge_and_sample_weights_match_scikit_learn():
    weight = np.arange(60) % 4
    run = jc.fit(jc.PseudoInverseRBF(6, ridge=0.3), (X, Y), sample_weight=weight)
    ridge = Ridge(0.3).fit(oracles.responses(run.state, X), Y, sample_weight=weight)
    np.testing.assert_allclose(run.predict(NEW), ridge.predict(oracles.responses(run.state, NEW)), atol=1e-9)
    assert run.metrics["r2"] == pytest.approx(ridge.score(oracles.responses(run.state, X), Y, weight))
    assert np.abs(run.state.centers[:, None] - X[weight == 0]).max(2).min() > 1e-3


def test_the_pure_solve_matches_the_one_on_the_host():
    run = jc.fit(jc.PseudoInverseRBF(MANY[:6], ridge=0.1), (MANY, NOISY), scale=False)
    model, data, *_ = run.model.prepare(jc.data.dataset.Dataset((MANY, NOISY), scale=False))
    pure = jax.jit(lambda model: model.finish(model.init(jax.random.key(0), data), data))(model)
    np.testing.assert_allclose(pure.weights, run.internal_state.weights, atol=1e-3)


def test_a_large_problem_takes_the_cheapest_solve_that_is_accurate(monkeypatch):
    passes = []

    def counted(function):
        def spy(network, *rest):
            passes.append((function.__name__, network.centers.dtype.name))
            return function(network, *rest)

        return spy

    for name in ("moments", "_spectrum_on_host"):
        monkeypatch.setattr(least_squares, name, counted(getattr(least_squares, name)))
    runs = jc.sweep(jc.PseudoInverseRBF(250), (MANY, NOISY), jc.grid(width=[0.7, 2.5, 12], ridge=[0, 1e-20]))
    assert sorted(passes) == [
        ("_spectrum_on_host", "float64"),
        *[("moments", "float32")] * 3,
        *[("moments", "float64")] * 2,
    ]
    for run in list(runs)[::2]:
        least = np.mean(np.square(oracles.least_squares_fit(run.state, MANY, NOISY) - NOISY))
        assert np.mean(np.square(run.predict(MANY) - NOISY)) <= 1.001 * least


def test_memory_does_not_grow_with_rows_times_centers():
    rows = Rows(jax.ShapeDtypeStruct((2_000_000, 5), "float32"), jax.ShapeDtypeStruct((2_000_000, 1), "float32"))
    run = jc.fit(jc.PseudoInverseRBF(250, width=0.7), (MANY, NOISY))
    with jax.enable_x64(True):
        compiled = normal_equations.moments.lower(run.internal_state, rows, Problem(None, True)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20e6
    x = np.tile(MANY, (30, 1))
    tracemalloc.start()
    run.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(x) * 250 * 4 / 10


@pytest.mark.parametrize(("output", "function"), [("sigmoid", lambda z: 1 / (1 + np.exp(-z))), ("exp", np.exp)])
def test_an_output_function_is_inverted(output, function):
    truth = jc.RBFNetwork(X[:6], np.full(6, 2.0), np.arange(6.0)[:, None] - 2.5, np.array([0.3]))
    model = jc.PseudoInverseRBF(X[:6], width=2, output=output)
    run = jc.fit(model, (X, function(oracles.sums(truth, X))), scale=False)
    np.testing.assert_allclose(run.state.weights, truth.weights, atol=1e-5)
    np.testing.assert_allclose(run.predict(NEW), function(oracles.sums(truth, NEW)), rtol=1e-5)
    with pytest.raises(ValueError, match="targets run from"):
        jc.fit(dataclasses.replace(model, ridge=1), (X, Y))
