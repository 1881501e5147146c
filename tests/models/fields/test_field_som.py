import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.data.dataset import Dataset
from jaxcomp.models.fields.field_som import twist

SQUARE = np.random.default_rng(0).random((2000, 2))


@pytest.fixture(scope="module")
def run():
    return jc.fit(jc.FieldSOM(), SQUARE)


def test_the_defaults_end_flat_on_the_unit_square(run):
    assert run.metrics["flat"] and run.model.tuning_width == pytest.approx(1, abs=0.03)
    distances = np.linalg.norm(SQUARE[:, None] - run.state.weights, axis=2)
    assert run.metrics["quantization_error"] == pytest.approx(distances.min(1).mean(), 1e-4)
    assert run.metrics["quantization_error"] < 0.05
    assert (run.predict(SQUARE) == distances.argmin(1)).mean() > 0.999


def test_the_defaults_follow_the_scale_and_place_of_the_data(run):
    far = jc.fit(jc.FieldSOM(), 1e9 + 50 * SQUARE)
    assert far.metrics["flat"]
    assert far.metrics["quantization_error"] / 50 == pytest.approx(run.metrics["quantization_error"], 0.05)


def test_the_field_alone_orders_a_random_start():
    model = jc.FieldSOM(excitation=0.2, inhibition=0.16, excitation_width=0.18, start="random", steps=3000)
    history = jc.fit(model, SQUARE, every=3000).history
    assert history.topographic_error.iloc[0] > 0.9 and history.topographic_error.iloc[-1] < 0.05


@pytest.mark.parametrize("tuning", ["linear", "gaussian", "inverse_multiquadric"])
def test_the_bump_sits_on_the_best_tuned_unit(tuning):
    grid = np.argwhere(np.ones((20, 20))) / 19
    model = jc.FieldSOM(tuning=tuning).prepare(SQUARE).model
    firing = model.settle(model.tune(grid, grid[8 * 20 + 11]), 0)
    assert divmod(int(firing.argmax()), 20) == (8, 11) and (firing > 0).mean() < 0.1


def test_twist_tells_a_bow_tie_from_a_flat_or_mirrored_mesh():
    mesh = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 2), -1)
    assert twist(mesh) == twist(mesh[::-1]) == 0
    assert twist(np.stack([mesh[..., 0], mesh[..., 0] * mesh[..., 1]], -1)) == 0.5


def test_the_figures_of_other_maps_work_on_it(run):
    assert jc.plot.mesh(run).has_data() and jc.plot.u_matrix(run).has_data()


def test_a_shape_must_be_a_sheet():
    with pytest.raises(ValueError, match=r"shape must be \(rows, columns\)"):
        jc.FieldSOM((20,))


def test_rows_of_weight_zero_and_gaps_leave_the_tuning_width_alone(run):
    x, weight = np.vstack([SQUARE, [[50, 50], [np.nan, 0.25]]]), np.r_[np.ones(len(SQUARE)), 0, 1]
    model = jc.FieldSOM().prepare(Dataset(x, sample_weight=weight)).model
    assert model.tuning_width == pytest.approx(run.model.tuning_width, 1e-3)
