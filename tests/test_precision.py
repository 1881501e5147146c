"""Neither float32 nor one wild value decides an answer."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import jaxcomp as jc
from jaxcomp import analysis
from jaxcomp.data.dataset import Dataset

ROWS = np.random.default_rng(0).normal(size=(1000, 2))
CLASSES = ROWS[:, 0] > 0
LINE = np.random.default_rng(0).uniform(-8, 8, 400)
SINC = np.sinc(LINE / 2) + 0.05 * np.random.default_rng(1).normal(size=400)


def with_cell(value):
    rows = ROWS.copy()
    rows[17, 0] = value
    return rows


@pytest.mark.parametrize("value", [9999, 1e12, 1e20])
@pytest.mark.parametrize("model", [jc.SOM(), jc.BatchSOM(), jc.NeuralGas(50)], ids=lambda model: type(model).__name__)
def test_a_wild_cell_leaves_the_other_rows_apart(model, value):
    with pytest.warns(UserWarning, match=r"1 row with a wild value, such as (9999|1e\+\d+) in column 0"):
        run = jc.fit(model, with_cell(value))
    assert run.metrics["quantization_error"] < 1.1 * jc.fit(model, ROWS).metrics["quantization_error"]
    assert len(np.unique(run.predict(ROWS))) > 40 and analysis.outlier_scores(run, [[9999, 0]]) == 100


@pytest.mark.filterwarnings("error")
def test_a_rare_population_and_rows_with_given_weights_are_trained_on():
    rare = np.vstack([ROWS, ROWS, ROWS[:12] + 1000])
    assert jc.fit(jc.NeuralGas(50), rare).state.weights.max() > 900
    assert jc.fit(jc.NeuralGas(50), with_cell(1000), sample_weight=np.ones(1000)).state.weights.max() > 900


@pytest.mark.parametrize(
    "model",
    [jc.LVQ(), *(cls(task="classification") for cls in (jc.HybridRBF, jc.GradientRBF)),
     jc.PseudoInverseRBF(900, task="classification", ridge=1e-3)],
    ids=lambda model: type(model).__name__,
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:not training")
def test_a_wild_cell_does_not_ruin_a_classifier(model):
    assert np.mean(jc.fit(model, (with_cell(9999), CLASSES)).predict(ROWS) == CLASSES) > 0.96


@pytest.mark.filterwarnings("ignore:not training")
@pytest.mark.parametrize("value", [9999, 1e20])
def test_a_wild_cell_does_not_flatten_a_figure(value):
    ax = jc.plot.mesh(jc.fit(jc.SOM((3, 3), steps=100), with_cell(value)), with_cell(value))
    assert ax.get_xlim()[1] < 10 and ax.texts[0].get_text() == "1 far row not shown"


@pytest.mark.parametrize(("model", "stream"), [(jc.BatchSOM(), True), (jc.SOM(order="sequential"), None)])
def test_a_wild_row_is_left_out_of_a_stream_and_a_sequence(model, stream):
    with pytest.warns(UserWarning, match="9999 in column 0"):
        run = jc.fit(model, with_cell(9999), stream=stream)
    assert np.abs(run.state.weights).max() < 4 and run.metrics["quantization_error"] < 0.4


@pytest.mark.parametrize("model", [jc.HybridRBF(12), jc.GradientRBF(12)], ids=lambda model: type(model).__name__)
def test_a_wild_target_does_not_ruin_a_regression(model):
    targets = np.where(np.arange(400) == 17, 9999, SINC)
    with pytest.warns(UserWarning, match="9999 in column 0 of the target"):
        run = jc.fit(model, (LINE, targets))
    assert np.std(run.predict(LINE) - SINC) < 0.07
    assert jc.plot.fit_with_bases(run, LINE, targets).get_ylim()[1] < 2


def test_a_wild_cell_does_not_set_its_columns_scale():
    scaling = Dataset(with_cell(9999), scale=True).table().encoding.x
    np.testing.assert_allclose(scaling.scale, [np.delete(ROWS[:, 0], 17).std(), ROWS[:, 1].std()])


@given(st.integers(0, 2**32 - 1), st.integers(0, 10), st.sampled_from([-30, -5, 0, 5, 20]), st.sampled_from([0.1, 0.5]))
def test_winners_are_those_of_float64_at_any_scale(seed, apart, size, share):
    rng = np.random.default_rng(seed)
    x = (rng.normal(size=(200, 2)) + 10.0**apart * (np.arange(200) < 200 * share)[:, None]) * 10.0**size
    run = jc.fit(jc.Competitive(20, steps=200), x)
    distances = cdist(x, run.state.weights)
    for winners in (run.predict(x), run.as_function()(x)):
        np.testing.assert_allclose(distances[np.arange(200), winners], distances.min(1), 0, 2e-3 * 10.0**size)
    np.testing.assert_allclose(analysis.distances(run, x), distances.min(1), 0, 2e-3 * 10.0**size)


def test_float64_is_chosen_only_where_needed_and_is_kept(tmp_path):
    x, model = ROWS + 1e7 * CLASSES[:, None], jc.SOM((4, 4), steps=2000)
    jc.fit(model, x, until=600, checkpoint=tmp_path / "run.npz")
    run = jc.fit(model, x, checkpoint=tmp_path / "run.npz")
    assert run.provenance["precision"] == "float64" and not jax.enable_x64.value
    np.testing.assert_array_equal(jc.load(tmp_path / "run.npz").predict(x), cdist(x, run.state.weights).argmin(1))
    with jax.enable_x64(True):
        expected = analysis.u_matrix(run)
    np.testing.assert_array_equal(analysis.u_matrix(run), expected)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 9]), st.sampled_from([np.float32, np.float64]))
def test_ordinary_rows_stay_in_float32(seed, features, dtype):
    rng, shape = np.random.default_rng(seed), (500, features)
    tenths = rng.integers(5, size=shape) * 0.1 + rng.integers(5, size=shape) * 0.1
    for x in (rng.random(shape), 1e3 + rng.normal(size=shape), rng.exponential(size=shape), tenths):
        assert Dataset(x.astype(dtype)).table().rows.x.dtype == np.float32


def test_an_ill_conditioned_network_is_one_function_or_refuses():
    run, x = jc.fit(jc.PseudoInverseRBF(), (LINE, SINC)), np.float32(LINE[:20, None])
    network, expected = run.state, run.predict(x)
    for outputs in (network(x), jax.jit(lambda x: network(x))(x), jax.jit(run.as_function())(x)):
        np.testing.assert_allclose(np.ravel(outputs), expected, atol=1e-3)
    with pytest.raises(ValueError, match="only float64"):
        jax.jit(lambda network: network(x))(network)
    continued = jc.fit(jc.GradientRBF(start=run, steps=0), (LINE, SINC))
    np.testing.assert_allclose(continued.predict(x), expected, atol=1e-3)


def test_scipy_can_minimize_a_prediction():
    run = jc.fit(jc.GradientRBF(8, steps=500), (ROWS, np.square(ROWS - 0.5).sum(1)))
    np.testing.assert_allclose(minimize(lambda x: run.predict(x)[0], [-1.0, 1.5]).x, 0.5, atol=0.3)


def test_the_slope_of_a_held_out_loss_is_that_of_float64():
    def loss_of(width):
        model, data, *_ = jc.PseudoInverseRBF(60, ridge=0.1, width=0.5).prepare((LINE[:300], SINC[:300]))
        network = jc.train(dataclasses.replace(model, width=width), data, jax.random.key(0))
        return jnp.mean((network(LINE[300:, None] / LINE.std())[:, 0] - SINC[300:] / SINC.std()) ** 2)

    with jax.enable_x64(True):
        expected = float(loss_of(0.5 + 1e-5) - loss_of(0.5 - 1e-5)) / 2e-5
    assert jax.grad(loss_of)(0.5) == pytest.approx(expected, rel=1e-2)


def test_the_ring_orders_a_tight_group_far_from_the_other_cities():
    angles = np.random.default_rng(0).permutation(30) * 2 * np.pi / 30
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    tour = jc.fit(jc.TSPRing(), np.vstack([circle + 1e9, ROWS[:40] * 1e8])).state.tour
    assert jc.Cities(circle).length(tour[tour < 30]) < 1.5 * 2 * np.pi
