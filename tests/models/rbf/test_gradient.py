import dataclasses

import jax
import numpy as np
import optax
import pytest

import jaxcomp as jc
from jaxcomp.core.rows import Rows
from tests.models.rbf import oracles
from tests.models.rbf.cases import DESCENT, LABELS, X, Y


def test_a_rate_of_zero_freezes_its_group_alone():
    start = jc.fit(DESCENT, (X, LABELS), until=0).state
    for rate, frozen in (("center_rate", "centers"), ("width_rate", "widths")):
        end = jc.fit(dataclasses.replace(DESCENT, **{rate: 0}), (X, LABELS)).state
        still = [name for name in ("centers", "widths", "weights") if np.allclose(vars(end)[name], vars(start)[name])]
        assert still == [frozen]


def test_lbfgs_on_the_weights_alone_reaches_least_squares():
    lbfgs = jc.optimizer(optax.lbfgs)
    model = jc.GradientRBF(X[:6], optimizer=lbfgs, steps=60, center_rate=0, width_rate=0, widths="center")
    run = jc.fit(model, (X, Y), scale=False)
    assert run.state.widths.shape == (6,) and run.model.batch == 60
    np.testing.assert_allclose(run.state.centers, X[:6], atol=1e-6)
    np.testing.assert_allclose(run.predict(X), oracles.least_squares_fit(run.state, X, Y), atol=0.02)


def test_it_starts_where_another_training_ends():
    other = jc.PseudoInverseRBF(6, ridge=0.1, basis="multiquadric")
    solved = jc.fit(other, (X, Y))
    for start in (other, solved):
        run = jc.fit(jc.GradientRBF(start=start, steps=0, widths="center"), (X, Y))
        np.testing.assert_allclose(run.predict(X), solved.predict(X), atol=1e-3)
    with pytest.raises(ValueError, match="features and outputs"):
        jc.fit(jc.GradientRBF(start=solved), (X[:, :2], Y))


def test_keep_best_returns_the_best_state_that_it_saw():
    noise = np.random.default_rng(5).normal(size=(2, 60))
    data, held_out = (X, Y + noise[0]), (X + 0.2, Y + noise[1])
    model = jc.GradientRBF(X[:30], steps=400, check_every=20, keep_best=True)
    run = jc.fit(model, data, validation=held_out, every=20)
    errors = run.history.validation_rmse.to_numpy()
    assert (np.diff(errors) <= 1e-6).all() and errors[-1] < errors[0]
    assert errors[-1] == errors[-8], "overfitting has set in, and the early state is kept"


def test_the_loss_on_many_rows_is_their_weighted_mean():
    random = np.random.default_rng(6)
    network = jc.RBFNetwork(random.normal(size=(4096, 5)), np.ones(4096), np.full((4096, 1), 0.01), np.zeros(1))
    rows = Rows(random.normal(size=(300, 5)), random.normal(size=300), random.random(300))
    expected = np.average(np.square(oracles.sums(network, rows.x)[:, 0] - rows.y), weights=rows.weight) / 2
    assert float(jax.jit(jc.GradientRBF().loss)(network, rows)) == pytest.approx(expected, rel=1e-4)


def test_batches_follow_the_sample_weights_and_the_noise():
    model = jc.GradientRBF(batch=2000, noise=0.25)
    rows = Rows(np.zeros((3000, 2), "f"), np.arange(3000) % 3, np.tile(np.float32([0, 1, 3]), 1000))
    batch = jax.jit(model.draw)(jax.random.key(0), rows, 7)
    np.testing.assert_allclose(np.bincount(batch.y) / 2000, [0, 0.25, 0.75], atol=0.03)
    assert np.std(batch.x) == pytest.approx(0.25, rel=0.03) and abs(np.mean(batch.x)) < 0.02


def looking_ahead(learning_rate):
    return optax.lookahead(optax.adam(learning_rate), 5, 0.5)


@pytest.mark.parametrize(
    ("factory", "arguments", "trains"),
    [
        (optax.lbfgs, {"linesearch": None, "learning_rate": 0.1}, True),
        (optax.lbfgs, {"linesearch": optax.scale_by_backtracking_linesearch(15, store_grad=True)}, True),
        (optax.lbfgs, {"linesearch": optax.scale_by_backtracking_linesearch(15)}, False),
        (optax.noisy_sgd, {"learning_rate": 0.05, "key": 0}, True),
        (optax.contrib.schedule_free_adamw, {"learning_rate": 0.02, "warmup_steps": 10}, True),
        (optax.MultiSteps, {"opt": optax.adam(0.02), "every_k_schedule": 2}, True),
        (looking_ahead, {"learning_rate": 0.02}, False),
        (optax.contrib.muon, {"learning_rate": 0.02}, False),
    ],
)
def test_an_unusual_optimizer_trains_or_is_refused_by_name(factory, arguments, trains, quick_compiler):
    x = np.random.default_rng(0).normal(size=(100, 2))
    model = jc.GradientRBF(6, optimizer=jc.optimizer(factory, **arguments), steps=200)
    if trains:
        assert jc.fit(model, (x, np.sin(x[:, 0]))).metrics["r2"] > 0.8
    else:
        with pytest.raises(ValueError, match=f"optimizer {factory.__name__} cannot"):
            jc.fit(model, (x, np.sin(x[:, 0])))
