"""`train`, `stack`, `measure` and `as_function`, under the caller's own transformations."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.data.dataset import split_pair
from tests.models.test_contract import CASES, PREDICTING, Case, name_of

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
Y = np.sin(X[:, 0]) + X[:, 1] ** 2
SMOOTH = [case for case in CASES if not case.name and not isinstance(case.model, jc.TSPRing)]
SMOOTH += [Case(jc.GradientRBF(5, steps=10, start=jc.HybridRBF(solver="lms", steps=0)), (X, Y), name="adam")]


def test_stacked_models_give_the_metrics_of_a_sweep():
    som, rates = jc.SOM((6, 6), radius=2.0, steps=300), (0.1, 0.5)

    def error(model, key):
        return model.measure(jc.train(model, X, key), X)["quantization_error"]

    models = jc.stack([dataclasses.replace(som, rate=rate) for rate in rates])
    errors = jax.jit(jax.vmap(error))(models, jnp.stack([jax.random.key(3)] * 2))
    np.testing.assert_allclose(errors, jc.sweep(som, X, jc.grid(rate=rates, seed=3)).table.quantization_error, 1e-3)


def test_traced_rows_may_have_missing_values():
    som, x = jc.SOM((3, 3), 0.2, 1.0, 100, start=X[:9]), np.where(RANDOM.random(X.shape) < [0, 0.3, 0], np.nan, X)
    weights = jax.jit(jc.train)(som, x, jax.random.key(0)).weights
    np.testing.assert_allclose(weights, jc.fit(som, x).state.weights, atol=1e-5)


@pytest.mark.parametrize("case", SMOOTH, ids=name_of)
def test_reverse_mode_gradients_match_finite_differences(case, quick_compiler):
    """Along one random direction through every float of the model and the data, but for the counts of steps."""
    with jax.enable_x64(True):
        model, data, *_ = case.prepared()

        def nudged(path, leaf, amount):
            if np.asarray(leaf).dtype.kind != "f" or "settling" in jax.tree_util.keystr(path):
                return leaf
            direction = np.random.default_rng(np.size(leaf)).normal(size=np.shape(leaf))
            return leaf + amount * direction * np.nan_to_num(leaf)

        def outcome(amount):
            near, rows = jax.tree.map_with_path(lambda path, leaf: nudged(path, leaf, amount), (model, data))
            state = jc.train(near, rows, jax.random.key(0))
            scores = [score for score in near.measure(state, rows).values() if jnp.ndim(score) == 0]
            return sum(jnp.sin(leaf).sum() for leaf in jax.tree.leaves((state, scores)) if leaf.dtype.kind == "f")

        with_slope = jax.jit(jax.value_and_grad(outcome))
        (_, slope), (above, _), (below, _) = np.array([with_slope(amount) for amount in (0.0, 1e-7, -1e-7)])
        assert abs(slope) > 1e-3 and slope == pytest.approx((above - below) / 2e-7, rel=1e-4)


def test_the_gradient_of_one_unit_has_its_closed_form():
    """After n steps toward 1 from 0, the weight is `1 - (1 - rate)^n`."""

    def weight(rate):
        model = jc.Competitive(1, rate=rate, steps=7, start=[[0.0]])
        return jc.train(model, np.ones((3, 1)), jax.random.key(0)).weights[0, 0]

    rates = np.array([0.1, 0.3])
    values, slopes = jax.vmap(jax.value_and_grad(weight))(rates)
    np.testing.assert_allclose([values, slopes], [1 - (1 - rates) ** 7, 7 * (1 - rates) ** 6], 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.stack([]), "no models"),
        (lambda: jc.stack([jc.SOM((3, 3)), jc.SOM((4, 4))]), "model 1 .*shape"),
        (lambda: jc.stack([jc.SOM(rate=0.1), jc.SOM()]), "model 1 .*rate"),
        (lambda: jc.stack([jc.SOM(), jc.BatchSOM()]), "BatchSOM"),
        (lambda: jc.train(jc.SOM, X, jax.random.key(0)), "needs a model"),
        (lambda: jc.train(jc.SOM((3, 3), 0.1, 1.0, 5), X, 0), r"jax.random.key\(0\)"),
        (lambda: jc.train(jc.SOM((3, 3)), X, jax.random.key(0)), "prepare"),
        (lambda: jc.train(jc.TSPRing(), X, jax.random.key(0)), "prepare"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("metric", ["euclidean", "EUC_2D", "ATT", "GEO"])
def test_the_ring_measures_the_callers_own_cities(metric):
    places = RANDOM.random((30, 2)) * 40 + 20
    cities = jc.Cities(np.vstack([places, places[:3]]), metric=metric)
    model, data, *_ = jc.TSPRing(decay=0.8).prepare(cities)
    measured = jax.jit(lambda key: model.measure(jc.train(model, data, key), data))(jax.random.key(0))
    tour = np.asarray(measured["tour"])
    assert sorted(tour) == list(range(33)) and tour[0] == 0
    assert measured["length"] == pytest.approx(cities.length(tour), rel=1e-4)


@pytest.mark.parametrize(
    "case", [case for case in PREDICTING if not isinstance(case.model, jc.RetinotopicMap)], ids=name_of
)
def test_a_run_as_a_function_is_predict(case):
    run, x = case.fit(), split_pair(case.data)[0]
    rows = RANDOM.random((3, *case.model.retina)) if x is None else x[:20]
    function, expected = run.as_function(), run.predict(rows)
    for answers in (function(rows), jax.jit(function)(rows), jax.vmap(function)(rows[:, None])[:, 0]):
        np.testing.assert_allclose(answers, np.nan_to_num(np.asarray(expected, float), nan=-1), atol=2e-4)


@pytest.mark.parametrize("model", [jc.GradientRBF(8, steps=100), jc.PseudoInverseRBF(8)], ids=["float32", "float64"])
def test_a_networks_function_has_its_gradient_in_the_callers_units(model):
    x, steps = X * [100, 1, 0.01] + [5000, 0, 1], np.diag([1, 0.01, 1e-4])
    run = jc.fit(model, (x, 30 * Y + 1000))
    slopes = jax.jit(jax.vmap(jax.grad(lambda row: run.as_function()(row)[0])))(x[:2])
    expected = [(run.predict(row + steps) - run.predict(row - steps)) / (2 * steps.sum(1)) for row in x[:2]]
    np.testing.assert_allclose(slopes, expected, 0.01)


def test_a_network_that_needs_float64_keeps_it_under_any_transformation():
    """Wide units have huge weights that cancel, to the sine and the cosine."""
    x = np.linspace(0, 3, 40)[:, None]
    run = jc.fit(jc.PseudoInverseRBF(12, width_scale=5.0, ridge=0.0), (x, np.hstack([np.sin(x), np.cos(x)])))
    assert abs(run.state.weights).max() > 1e4

    def at(point):
        return run.as_function()(point[None])[0]

    points, expected = x[5:-5, 0], np.hstack([np.sin(x), np.cos(x)])[5:-5]
    np.testing.assert_allclose(jax.vmap(at)(points), expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.hessian(at)))(points), -expected, atol=1e-3)


def test_text_classes_come_as_positions_and_an_empty_row_as_minus_one():
    run = jc.fit(jc.LVQ(4, steps=200), (X, np.where(X[:, 0] > 0, "right", "left")))
    codes = np.asarray(jax.jit(run.as_function())(np.vstack([X, np.full(3, np.nan)])))
    assert codes[-1] == -1 and list(run.encoding.classes[codes[:-1]]) == list(run.predict(X))


def test_rows_far_from_the_origin_keep_their_digits_outside_jit():
    run = jc.fit(jc.SOM((3, 3), steps=200), X + 1e9)
    assert len(set(run.predict(X + 1e9))) == 9
    np.testing.assert_array_equal(run.as_function()(X + 1e9), run.predict(X + 1e9))
