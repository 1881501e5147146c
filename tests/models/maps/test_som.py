import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from minisom import MiniSom

import jaxcomp as jc
from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import random_row
from jaxcomp.fast import accelerated
from jaxcomp.models.maps.prototypes import PrototypeState

X = np.random.default_rng(0).normal(size=(60, 3))
SMALL = jc.SOM((4, 5), steps=600)


def like_minisom(som, rate, sigma, steps, **fields):
    """MiniSom's first axis is our second, and its schedule is `value / (1 + 2 t / steps)`."""
    start = som.get_weights().transpose(1, 0, 2)
    fall = 1 + 2 * (steps - 1) / steps
    schedules = jc.Inverse(rate, rate / fall), jc.Inverse(sigma, sigma / fall)
    return jc.SOM(start.shape[:2], *schedules, steps, "sequential", start=start, **fields)


@pytest.mark.parametrize(
    ("neighborhood", "distance", "features"),
    [("gaussian", "manhattan", 3), ("mexican_hat", "euclidean", 3), ("gaussian", "cosine", 70)],
)
def test_it_matches_minisom(neighborhood, distance, features):
    x = np.random.default_rng(0).normal(size=(60, features))
    som = MiniSom(
        5, 4, features, 2, 0.1, neighborhood_function=neighborhood, activation_distance=distance, random_seed=1
    )
    model = like_minisom(som, 0.1, 2, 150, neighborhood=neighborhood, distance=distance)
    som.train(x, 150)
    with jax.enable_x64(True):
        prepared = model.prepare(x)
        state = jax.jit(accelerated(*prepared[:2]).advance)(
            PrototypeState(prepared.model.start), None, prepared.data, 0, 150
        )
    weights = model.export(state, prepared.encoding).weights
    np.testing.assert_allclose(weights, som.get_weights().transpose(1, 0, 2).reshape(20, -1), atol=1e-10)


def test_minisoms_published_hexagonal_map(data_dir):
    x = np.loadtxt(data_dir / "tables/seeds_dataset.txt")[:, :7]
    x = (x - x.mean(0)) / x.std(0)
    som = MiniSom(15, 15, 7, 1.5, 0.7, topology="hexagonal", random_seed=10)
    with jax.enable_x64(True):
        run = jc.fit(like_minisom(som, 0.7, 1.5, 1000, lattice="hex"), x)
    assert run.metrics["quantization_error"] == pytest.approx(0.34742730287407053, abs=1e-12)


def test_one_step_by_hand():
    som = jc.SOM((3, 1), rate=0.5, radius=1.0, steps=1)
    after = jax.jit(som.step)(PrototypeState(jnp.array([[0.0], [1], [2]])), jnp.array([3.0]), 0)
    np.testing.assert_allclose(after.weights.ravel(), [0.20300292, 1.60653066, 2.5], rtol=1e-6)


def test_a_missing_value_is_left_out_of_the_search_and_the_update():
    som = jc.SOM(2, rate=0.5, radius=0, steps=1)
    after = jax.jit(som.step)(PrototypeState(jnp.array([[0.0, 0], [5, 5]])), jnp.array([4, jnp.nan]), 0)
    assert after.weights.tolist() == [[0, 0], [4.5, 5]]


def test_a_step_has_a_gradient_with_respect_to_its_rate():
    def moved(rate):
        som = jax.tree.map(lambda leaf: rate if leaf == 0.5 else leaf, jc.SOM(2, rate=0.5, radius=0, steps=1))
        return som.step(PrototypeState(jnp.array([[0.0], [5]])), jnp.array([4.0]), 0).weights.sum()

    assert jax.jit(jax.grad(moved))(0.5) == -1


def test_a_linear_radius_reaches_its_end_and_one_step_uses_its_start():
    som = dataclasses.replace(SMALL, radius=jc.Linear(5, 1), steps=5)
    np.testing.assert_allclose(som.schedules(jnp.arange(5))[1], [5, 4, 3, 2, 1], rtol=1e-6)
    assert dataclasses.replace(som, steps=1).schedules(0)[1] == 5
    assert np.isfinite(jc.fit(dataclasses.replace(som, steps=1), X).state.weights).all()


def test_few_steps_draw_from_the_whole_table():
    rows = random_row(jax.random.key(0), jnp.arange(100), Rows(np.zeros((3000, 1))))
    assert np.bincount(np.asarray(rows) // 1000).min() > 20


def test_rows_are_drawn_by_their_weight():
    rows = random_row(
        jax.random.key(0), jnp.arange(8000), Rows(np.zeros((4, 1)), None, jnp.array([0, 3e-20, 1e-20, 0]))
    )
    counts = np.bincount(rows, minlength=4)
    assert counts[0] == counts[3] == 0 and counts[1] / counts[2] == pytest.approx(3, rel=0.1)


@given(st.integers(0, 2**32 - 1))
def test_a_random_chain_sorts_itself(seed):
    chain = jc.fit(jc.SOM(12, start="random"), np.linspace(0, 1, 100), seed=seed).state.weights.ravel()
    assert abs(np.sign(np.diff(chain)).sum()) == 11


@given(st.floats(-1e9, 1e9), st.sampled_from([2.0**-20, 1, 2.0**20]))
def test_the_map_moves_and_scales_with_the_data(offset, scale):
    moved, plain = jc.fit(SMALL, (X + offset) * scale), jc.fit(SMALL, X)
    np.testing.assert_allclose(moved.state.weights / scale - offset, plain.state.weights, atol=1e-4)
    np.testing.assert_array_equal(moved.predict((X + offset) * scale), plain.predict(X))


def test_tight_wide_clusters_far_apart_train_as_in_float64():
    """Dot products in float32 cannot tell these units apart, so those blocks are taken by differences."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 70)) + np.repeat([[3000], [-3000]], 30, axis=0)
    model = jc.Competitive(start=x[::3], steps=100)
    reference = x[::3].copy()
    for t, row in enumerate(np.asarray(random_row(jax.random.key(0), jnp.arange(100), Rows(x)))):
        best = ((reference - x[row]) ** 2).sum(1).argmin()
        reference[best] += 0.5 * 0.01 ** (t / 99) * (x[row] - reference[best])
    model, rows, encoding, *_ = model.prepare(x)
    state = jax.jit(accelerated(model, rows).advance)(PrototypeState(model.start), jax.random.key(0), rows, 0, 100)
    np.testing.assert_allclose(model.export(state, encoding).weights, reference, atol=0.01)


def test_a_fine_phase_continues_from_a_rough_one():
    rough = jc.fit(dataclasses.replace(SMALL, radius=jc.Exponential(3, 2)), X * [1, 10, 100] + 5, scale=True)
    fine = dataclasses.replace(SMALL, rate=jc.Exponential(0.1, 0.01), radius=jc.Exponential(1, 0.5), start=rough)
    before, after = (jc.fit(fine, X * [1, 10, 100] + 5, scale=True, until=until) for until in (0, None))
    np.testing.assert_allclose(before.state.weights, rough.state.weights, rtol=1e-5)
    np.testing.assert_array_equal(after.model.start, rough.state.weights)
    assert after.metrics["quantization_error"] < 0.8 * rough.metrics["quantization_error"]


def test_the_default_mexican_hat_does_not_run_away():
    run = jc.fit(jc.SOM((4, 5), neighborhood="mexican_hat"), X)
    assert run.metrics["quantization_error"] < np.linalg.norm(X - X.mean(0), axis=1).mean()


def test_the_best_run_is_not_the_tangled_one():
    runs = jc.sweep(SMALL, X, jc.grid(radius=[jc.Exponential(0.01, 0.01), jc.Exponential(2, 0.6)], start=["random"]))
    assert runs.best("quantization_error") is runs[0] and runs.best() is runs[1]


@pytest.mark.parametrize(
    ("name", "columns", "limit"),
    [("seeds_dataset.txt", range(7), 0.61), ("wine.csv", range(1, 14), 1.71), ("letter.csv", range(1, 17), 2.43)],
)
@pytest.mark.parametrize("model", [jc.SOM, jc.BatchSOM])
def test_the_defaults_give_a_close_and_ordered_map(model, name, columns, limit, data_dir):
    csv = {"delimiter": ",", "skiprows": 1} if name.endswith("csv") else {}
    metrics = jc.fit(
        model((10, 10)), np.loadtxt(data_dir / "tables" / name, usecols=columns, **csv), scale=True
    ).metrics
    assert metrics["quantization_error"] <= limit and metrics["topographic_error"] <= 0.08


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: jc.SOM(radius=-1), "radius must be at least 0"),
        (lambda: jc.SOM(neighbors=6), "4 or 8"),
        (lambda: jc.SOM(distance="dot"), "distance cannot be 'dot'"),
        (lambda: jc.SOM(neighborhood=3), "a name or a function"),
        (lambda: jc.SOM(start=[[np.nan]]), "finite"),
        (lambda: jc.BatchSOM(neighborhood="mexican_hat"), "no batch form"),
        (lambda: jc.SOM().init(jax.random.key(0), X), "no shape yet"),
        (lambda: jc.fit(jc.SOM(start=X), X), "needs their shape"),
        (lambda: jc.fit(jc.SOM((4, 5), start=np.zeros((3, 20))), X), "20 units of 3 features"),
        (lambda: jc.fit(jc.SOM((4, 5), start=np.zeros((5, 4, 3))), X), r"shape \(4, 5\)"),
        (lambda: jc.fit(jc.SOM(order="sequential"), X, sample_weight=np.ones(60)), "needs order='random'"),
        (lambda: jc.SOM(distance="cosine").prepare(X + 1e9), "jax_enable_x64"),
        (lambda: jc.fit(jc.SOM(distance=lambda x, w: x - w), X), "one number"),
        (lambda: jc.fit(jc.SOM((2000, 2000)), np.eye(2, 10**5)), "GB of memory"),
    ],
)
def test_bad_input_is_refused_by_its_cause(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
