"""A function takes the progress, an optax schedule takes the step, and bounds hold for every kind."""

import numpy as np
import optax
import pytest

import jaxcomp as jc
from jaxcomp.core.pytree import check_values
from jaxcomp.core.replaceable import replacing

X = np.random.default_rng(0).random((30, 2))
SAME_RATES = [jc.Linear(0.2, 0), lambda progress: 0.2 * (1 - progress), optax.linear_schedule(0.2, 0, 19)]


@pytest.mark.parametrize(
    "fit",
    [
        lambda rate: jc.fit(jc.SOM(4, rate, rate, 20), X),
        lambda rate: jc.fit(jc.GradientRBF(3, optimizer=jc.optimizer("sgd", learning_rate=rate), steps=20), (X, X)),
    ],
)
def test_each_kind_of_schedule_gets_its_own_argument(fit, quick_compiler):
    ours, *others = map(fit, SAME_RATES)
    for run in others:
        np.testing.assert_allclose(run.state.weights, ours.state.weights, atol=1e-5)
        assert run.metrics == pytest.approx(ours.metrics, 1e-3)


def test_a_staircase_out_of_bounds_is_refused_but_a_saved_one_opens(tmp_path):
    stairs = jc.Staircase((0.5, -0.01), (0, 0.5))
    with pytest.raises(ValueError, match="rate must be at least 0"):
        jc.Competitive(3, stairs)
    with replacing({check_values: lambda *_: None}):  # As the first release did.
        run = jc.fit(jc.Competitive(3, stairs, 4), X)
    run.save(tmp_path / "run.npz")
    np.testing.assert_array_equal(jc.load(tmp_path / "run.npz").predict(X), run.predict(X))
