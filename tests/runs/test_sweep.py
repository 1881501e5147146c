import subprocess
import sys
import threading
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import jaxcomp as jc
from jaxcomp.core import device
from jaxcomp.host.machine import cores
from jaxcomp.runs.shelf import Shelf
from jaxcomp.testing import Case, check_contract, it_lowers_for_accelerators_exactly
from tests.runs.toy import ONES, ROWS, RunningMean


def closed_form(rate, steps):
    """From 5, on rows that are all 1."""
    return 1 + 4 * (1 - rate) ** steps


def test_a_model_of_ones_own_keeps_the_contract():
    def reference(model, state, x, t):
        return {"mean": state.mean + model.rate * (x - state.mean)}

    check_contract(Case(RunningMean(stride=8), ROWS, reference, diverging=RunningMean(1e30, stride=8)))


def test_the_contract_catches_an_advance_that_differs():
    @jc.pytree
    class Skipping(RunningMean):
        def advance(self, state, key, data, start, stop):
            return super().advance(state, key, data, start, stop - 1)

    with pytest.raises(AssertionError, match="mean"):
        check_contract(Case(Skipping(), ROWS))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda mean: mean @ np.eye(2, dtype="f"), "precision"),
        (lambda mean: mean.at[np.zeros(2, int)].add(0 * mean), "varying order"),
    ],
)
def test_the_contract_catches_what_only_an_accelerator_would_show(fault, message):
    @jc.pytree
    class Careless(RunningMean):
        def step(self, state, x, t):
            return super().step(state._replace(mean=fault(state.mean)), x, t)

    with pytest.raises(AssertionError, match=message):
        it_lowers_for_accelerators_exactly(Case(Careless(), ROWS))


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@given(st.lists(st.tuples(st.floats(0, 0.2), st.integers(0, 40)), min_size=1, max_size=20))
def test_each_point_gets_its_own_numbers_and_length(platform, settings):
    points = [{"rate": rate, "steps": steps} for rate, steps in settings]
    with mock.patch.object(device, "platform", return_value=platform):
        runs = jc.sweep(RunningMean(stride=8), ONES, points)
    assert list(runs.table.updates) == [steps for _, steps in settings]
    np.testing.assert_allclose([run.state.mean[0] for run in runs], [closed_form(*s) for s in settings], rtol=1e-5)


def test_schedules_and_their_classes_are_swept():
    rates = [0.1, jc.Linear(0.2, 0.05), jc.Exponential(0.2, 0.05), jc.Inverse(0.2, 0.05)]
    runs = jc.sweep(RunningMean, ONES, jc.grid(rate=rates, steps=3))
    left = [0.9**3, 0.8 * 0.875 * 0.95, 0.8 * 0.9 * 0.95, 0.8 * 0.92 * 0.95]
    np.testing.assert_allclose([run.state.mean[0] for run in runs], 1 + 4 * np.array(left), rtol=1e-6)


def test_a_run_does_not_depend_on_its_place():
    runs = jc.sweep(RunningMean, ROWS, jc.grid(seed=[3, 1, 2]))
    np.testing.assert_array_equal(runs[1].state.mean, jc.fit(RunningMean(), ROWS, seed=1).state.mean)
    assert runs.table.error.nunique() == 3


def test_until_keeps_the_schedule():
    run = jc.fit(RunningMean(jc.Linear(0.5, 0), steps=6, stride=8), ONES, until=2)
    assert (run.status, run.step) == ("stopped", 2)
    assert run.state.mean[0] == pytest.approx(1 + 4 * 0.5 * 0.6)


def test_history_and_snapshots():
    run = jc.fit(RunningMean(steps=25, stride=8), ONES, every=10, snapshots=True, validation=2 * ONES)
    assert list(run.history.step) == list(run.history.updates) == [0, 10, 20, 25]
    means = closed_form(0.1, run.history.step.to_numpy())
    np.testing.assert_allclose([snapshot.state.mean[0] for snapshot in run.snapshots], means, rtol=1e-5)
    np.testing.assert_allclose(run.history.validation_error, 2 * abs(means - 2), rtol=1e-4)
    history = jc.sweep(RunningMean(stride=8), ONES, jc.grid(steps=[10, 15], seed=range(12)), every=10).history
    assert history.groupby("run").step.apply(list).tolist() == [[0, 10]] * 12 + [[0, 10, 15]] * 12


def test_a_converged_run_ends_early():
    runs = jc.sweep(RunningMean(steps=10**9, stride=8), ONES, jc.grid(enough=range(1, 30)), every=5)
    assert list(runs.table.updates) == list(range(1, 30))
    assert set(runs.table.status) == {"finished"}


def test_a_diverged_run_is_never_chosen():
    runs = jc.sweep(RunningMean, ROWS, jc.grid(rate=[1e30, 0.1]))
    assert list(runs.table.status) == ["diverged", "finished"]
    assert runs.best() is runs[1]
    with pytest.raises(ValueError, match="diverged"):
        runs[0].predict(ROWS)
    with pytest.raises(ValueError, match="every run diverged"):
        runs[:1].best()


def test_data_as_a_function_and_metrics_of_ones_own():
    made = []

    def data(level):
        made.append(level)
        return level * ONES

    metrics = {"gap": lambda run, x: run.predict(x).mean()}
    runs = jc.sweep(RunningMean, data, jc.grid(level=[1, 3], rate=[0, 1]), metrics=metrics, validation=0 * ONES)
    assert made == [1, 3]
    assert list(runs.table.gap) == [-4, 0, -2, 0]
    assert runs.best("gap", "max").labels == {"level": 1, "rate": 1, "seed": 0}
    with pytest.raises(ValueError, match="which way 'gap' is better"):
        runs.best("gap")


def test_halving_keeps_the_best_third():
    points = jc.grid(rate=np.linspace(0.001, 0.016, 27))
    runs = jc.sweep(RunningMean(steps=270, stride=8), ONES, points, halving=True)
    assert list(runs.table.updates) == [10] * 18 + [30] * 6 + [90] * 2 + [270]
    np.testing.assert_array_equal(runs.best().state.mean, jc.fit(runs.best().model, ONES).state.mean)


def test_halving_keeps_or_drops_a_setting_with_all_its_seeds():
    runs = jc.sweep(
        RunningMean(steps=80, stride=8), ROWS, jc.grid(rate=[0.1, 0.11, 0.12], seed=range(9)), halving=[0.5]
    )
    midway = jc.sweep(RunningMean(steps=80, stride=8), ROWS, jc.grid(rate=[0.1, 0.11, 0.12], seed=range(9)), until=40)
    finished = runs.table[runs.table.status == "finished"]
    assert list(finished.rate) == [midway.best_point()["rate"]] * 9


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_runs_are_spread_over_threads_with_the_callers_settings():
    both = threading.Barrier(2, timeout=20)
    with jax.enable_x64(True):
        runs = jc.sweep(RunningMean, ROWS, jc.grid(seed=range(2)), metrics={"order": lambda run, x: both.wait()})
    assert sorted(runs.table.order) == [0, 1]
    assert runs[0].state.mean.dtype == np.float64


def test_progress_bar_only_when_wanted(capsys):
    slow = {"wait": lambda run, x: threading.Event().wait(0.3)}
    jc.fit(RunningMean(), ROWS, metrics=slow)
    assert capsys.readouterr().err == ""
    jc.fit(RunningMean(), ROWS, metrics=slow, progress=True)
    assert "/1 runs" in capsys.readouterr().err


def test_results_past_the_budget_move_to_disk():
    shelf, arrays = Shelf(budget=100), [np.arange(10.0) + index for index in range(3)]
    kept = shelf.keep(arrays)
    np.testing.assert_array_equal(kept, arrays)
    assert [array.flags.owndata for array in kept] == [True, False, False]


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([{"rat": 1}], {}, "unknown label 'rat'.*did you mean 'rate'"),
        ([{"rate": -1}], {}, "rate must be at least 0"),
        ([{"steps": 2**40}], {}, "0 to 2,146"),
        ([{"seed": -1}], {}, "seed must be"),
        ([{"fold": 0}], {}, "needs data made by folds"),
        ([], {}, "empty"),
        ({"rate": [1]}, {}, "grid"),
        ([{}], {"every": 0}, "every must be"),
        ([{}], {"halving": [0.5, 0.2]}, "rising shares"),
        ([{}], {"validation": np.ones((3, 5))}, "validation: .* 5 features"),
        ([{}], {"sample_weight": np.ones(50)}, "takes no sample_weight"),
    ],
)
def test_bad_calls_are_refused_before_any_trace(points, options, message, monkeypatch):
    monkeypatch.setattr(RunningMean, "init", None)
    with pytest.raises(ValueError, match=message):
        jc.sweep(RunningMean(stride=3), ROWS, points, **options)


def test_a_label_may_not_shadow_a_metric():
    with pytest.raises(ValueError, match="'error' collides"):
        jc.sweep(lambda error: RunningMean(), ROWS, [{"error": 1}])


def test_a_huge_grid_is_refused_at_once():
    with pytest.raises(ValueError, match="1,000,000,000 points"):
        jc.grid(a=range(1000), b=range(10**6))


def test_a_data_frame_is_matched_by_name():
    run = jc.fit(RunningMean(), pd.DataFrame(ROWS, columns=["a", "b"]))
    shuffled = pd.DataFrame({"extra": 0, " B": ROWS[:, 1], "a": ROWS[:, 0]})
    np.testing.assert_array_equal(run.predict(shuffled), run.predict(ROWS))


def test_importing_is_light_and_sets_nothing():
    code = (
        "import sys, jax; before = dict(jax.config.values); import jaxcomp as jc;"
        "jc.fit, jc.load, jc.SOM, jc.GradientRBF;"
        "assert all(jax.config.values[name] == value for name, value in before.items());"
        "assert not {'pandas', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_what_cannot_fit_is_refused_under_a_memory_cap():
    code = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9, 3 * 10**9))
import numpy as np, jaxcomp as jc
billion = np.broadcast_to([0.0, 1.0], (10**9, 2))
wide = np.random.default_rng(0).random((3, 10**4))
for model, data, point in [
    (jc.SOM, wide, {"shape": (10**5, 10**5)}),
    (jc.SOM, wide, {"shape": (1000, 1000)}),
    (jc.SOM, billion, {}),
    (jc.TSPRing, billion, {}),
]:
    try:
        jc.sweep(model, data, [point])
    except ValueError as error:
        print(error)
"""
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60).stdout.splitlines()
    assert len(lines) == 4 and all("GB" in line or ",000,000,000" in line for line in lines), lines
