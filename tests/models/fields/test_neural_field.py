import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import jaxcomp as jc
from jaxcomp.fast import accelerated
from jaxcomp.models.fields.bumps import find_bumps
from jaxcomp.models.fields.lateral import Gaussian
from tests.models.fields.cases import field_step

LINE, SHEET = jc.NeuralField().positions(1600), jc.NeuralField().positions((64, 64))


def started_at(inside, **fields):
    return jc.fit(jc.NeuralField(start=np.where(inside, 0.1, -0.4), **fields))


@pytest.mark.parametrize("width", [0.5, 6])
def test_a_bump_grows_or_shrinks_to_amaris_width(width):
    metrics = started_at(abs(LINE - 8) < width / 2, steps=1000).metrics
    assert metrics["bumps"] == 1 and metrics["settled"]
    assert metrics["bump_width"] == pytest.approx(2.77642, abs=0.02 + 1e-4)
    assert metrics["bump_x"] == pytest.approx(8)


def test_a_start_below_amaris_threshold_dies():
    metrics = started_at(abs(LINE - 8) < 0.18).metrics
    assert (metrics["bumps"], metrics["bump_width"]) == (0, 0) and np.isnan(metrics["bump_x"])


def test_a_bump_on_a_sheet_has_amaris_radius():
    metrics = started_at(np.linalg.norm(SHEET - [6, 9], axis=-1) < 0.9).metrics
    assert metrics["bump_width"] / 2 == pytest.approx(1.20195, abs=0.125)
    assert (metrics["bumps"], metrics["bump_x"], metrics["bump_y"]) == pytest.approx((1, 6, 9), abs=1e-3)


def test_short_range_inhibition_holds_several_bumps():
    events = np.array([[3, 3], [13, 4], [8, 12]])
    run = started_at(np.linalg.norm(SHEET[:, :, None] - events, axis=-1).min(-1) < 1)
    assert run.metrics["settled"]
    np.testing.assert_allclose(sorted(run.details["bump_places"].tolist()), sorted(events.tolist()), atol=0.15)


@pytest.mark.parametrize("stronger", [0, 1])
def test_far_inhibition_selects_the_stronger_input(stronger):
    field = jc.NeuralField(0.125, 4, 0.075, 40, rest=0, firing="relu", size=40)
    events = np.array([[10.0, 12], [30, 28]])
    stimuli = np.asarray(jc.tuned_input(field.positions((40, 40)), events, 4))
    metrics = jc.fit(field, stimuli[stronger] + 0.8 * stimuli[1 - stronger]).metrics
    assert metrics["bumps"] == 1
    np.testing.assert_allclose([metrics["bump_x"], metrics["bump_y"]], events[stronger], atol=1)


def test_a_bump_follows_a_noisy_input_across_the_seam():
    field = jc.NeuralField(wrap=True, moving=True, noise=0.5, steps=1500)
    path = np.linspace(12, 20, 150) % 16
    run = jc.fit(field, jc.tuned_input(field.positions(160), path, 1, period=16), every=100)
    later = run.history[2:]
    lag = (path[later.step // 10 - 1] - later.bump_x + 8) % 16 - 8
    assert (later.bump_width > 2).all() and abs(lag).max() < 0.6 and not run.metrics["settled"]


def test_skipping_quiet_stretches_gives_the_potentials_of_plain_steps():
    given = 0.7 * np.exp(-((SHEET[::4, ::4] - 7) ** 2).sum(-1) / 8)
    field = jc.NeuralField(1.0, dt=0.03, steps=150)
    state = field.init(None, given)
    for t in range(field.steps):
        state = dataclasses.replace(state, **field_step(field, jax.device_get(state), given, t))
    assert (state.potential > 0).any()
    np.testing.assert_allclose(jc.fit(field, given).state.potential, state.potential, atol=1e-5)


@pytest.mark.parametrize("wrap", [False, True])
def test_a_long_axis_gives_scipys_convolution(wrap):
    firing = np.random.default_rng(0).random((21, 600))
    blurred = jax.jit(lambda firing: Gaussian.of(firing.shape, 1 / (2 * np.pi * 4), 2.0, wrap)(firing))(firing)
    expected = ndimage.gaussian_filter(firing, 2, mode="wrap" if wrap else "constant", truncate=5)
    np.testing.assert_allclose(blurred, expected, atol=1e-5)


def test_a_smooth_field_has_the_gradient_of_finite_differences():
    given = np.linspace(0, 1, 12)

    @jax.jit
    def peak(field):
        return field.step(field.init(None, given), given, 0).potential.max()

    field = jc.NeuralField(firing="sigmoid")
    slope = jax.grad(lambda inhibition: peak(dataclasses.replace(field, inhibition=inhibition)))(1.0)
    np.testing.assert_allclose(slope, (peak(dataclasses.replace(field, inhibition=1.1)) - peak(field)) / 0.1, 1e-3)


compiled_bumps = jax.jit(find_bumps, static_argnames="wrap")


@given(arrays(bool, (6, 7)), st.integers(0, 5), st.integers(0, 6))
def test_bumps_on_a_torus_do_not_depend_on_where_the_seam_is(active, down, right):
    here, there = (compiled_bumps(np.roll(active - 0.5, shift, (0, 1)), wrap=True) for shift in ((0, 0), (down, right)))
    assert sorted(here.widths.tolist()) == sorted(there.widths.tolist())
    assert np.pi / 4 * (here.widths**2).sum() == pytest.approx(active.sum(), rel=1e-5)


@given(st.integers(0, 2**32 - 1), st.floats(-1, 1))
def test_bumps_match_scipys_labels(seed, level):
    potential = np.float32(np.random.default_rng(seed).normal(level, 1, (20, 30)))
    labels, count = ndimage.label(potential > 0, np.ones((3, 3)))
    peaks, _, centers = map(np.asarray, compiled_bumps(potential))
    np.testing.assert_allclose(peaks[peaks > 0], ndimage.maximum(potential, labels, range(1, count + 1)))
    np.testing.assert_allclose(centers[peaks > 0], ndimage.center_of_mass(potential, labels, range(1, count + 1)), 1e-4)


def test_a_bump_across_the_seam_is_one_bump():
    potential = np.array([1.0, 1, -1, -1, -1, 1])
    assert compiled_bumps(potential).widths.tolist() == [2, 0, 0, 0, 0, 1]
    _, widths, centers = compiled_bumps(potential, wrap=True)
    assert widths.tolist() == [3, 0, 0, 0, 0, 0] and centers[0, 0] == pytest.approx(0, abs=1e-6)


def test_advancing_in_two_calls_is_advancing_in_one():
    """The second call starts inside a block of the fast path."""
    model, given, *_ = jc.NeuralField(steps=20).prepare(jc.tuned_input(SHEET, [5.0, 5.0], 1))
    key, fast = jax.random.key(0), accelerated(model, given)
    advance = jax.jit(lambda state, start, stop: fast.advance(state, key, given, start, stop))
    start = model.init(key, given)
    np.testing.assert_allclose(
        advance(advance(start, 0, 10), 10, 20).potential, advance(start, 0, 20).potential, 0, 1e-5
    )


def test_tuned_input_is_one_at_a_match_and_keeps_its_digits_far_from_the_origin():
    units = 1e9 + np.array([[0.0, 0], [3, 4]])
    np.testing.assert_allclose(jc.tuned_input(units, units[0], 5), [1, np.exp(-0.5)], 1e-6)
    np.testing.assert_allclose(jc.tuned_input(units, units[0], 5, "inverse_multiquadric"), [1, 0.5**0.5], 1e-6)
    np.testing.assert_allclose(jc.tuned_input([10, 180], 350, 20, period=360)[0], np.exp(-0.5), 1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.fit(jc.NeuralField()), "needs an input"),
        (lambda: jc.fit(jc.NeuralField(), np.zeros((2, 3, 4))), "moving=True"),
        (lambda: jc.fit(jc.NeuralField(moving=True), np.zeros(4)), "after the axis of frames"),
        (lambda: jc.fit(jc.NeuralField(), [0, np.nan]), r"missing, infinite.*\(1,\)"),
        (lambda: jc.fit(jc.NeuralField(), []), "empty"),
        (lambda: jc.fit(jc.NeuralField(start=[0, 0]), np.zeros(3)), "start has shape"),
        (lambda: jc.fit(jc.NeuralField(), np.zeros(3), labels=[1, 2, 3]), "takes no labels"),
        (lambda: jc.NeuralField(dt=2), "dt must be at most tau"),
        (lambda: jc.NeuralField(firing="tanh"), "firing cannot be"),
        (lambda: jc.tuned_input([0, 1], 0, 1, "multiquadric"), "tuning curve cannot be"),
        (lambda: jc.tuned_input([0, 1], 0, 0), "width must be above 0"),
        (lambda: jc.tuned_input(SHEET, [1, 2, 3], 1), "an event cannot have shape"),
    ],
)
def test_bad_input_is_refused_by_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
