import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import jaxcomp as jc
from jaxcomp.data.dataset import Dataset
from tests.runs.toy import ROWS, RunningMean


def scored(*rows):
    """A sweep with these (rate, status, metrics)."""
    run = jc.fit(RunningMean(), ROWS)
    return jc.Sweep(
        [
            dataclasses.replace(run, labels={"rate": rate, "seed": seed}, status=status, metrics=metrics)
            for seed, (rate, status, metrics) in enumerate(rows)
        ]
    )


def test_best_point_goes_by_the_mean_and_best_by_the_run():
    runs = scored(*((rate, "finished", {"error": error}) for rate, error in [(1, 0), (1, 10), (2, 3), (2, 5)]))
    assert runs.best().labels["rate"] == 1
    assert runs.best_point() == {"rate": 2}
    assert runs.summary().to_dict("list") == {
        "rate": [1, 2],
        "error_mean": [5, 4],
        "error_sem": pytest.approx([5, 1]),
        "count": [2, 2],
        "failures": [0, 0],
    }


def test_a_setting_does_not_win_by_its_surviving_seeds():
    runs = scored((1, "finished", {"error": 0}), (1, "diverged", {}), (2, "finished", {"error": 3}))
    assert runs.best_point() == {"rate": 2}
    assert list(runs.summary().failures) == [1, 0]


def test_validation_and_direction_decide_among_finished_runs():
    runs = scored(
        (1, "finished", {"error": 0, "validation_error": 2, "fit": 1}),
        (2, "finished", {"error": 1, "validation_error": 1, "fit": 0}),
        (3, "stopped", {"error": 0, "validation_error": 0, "fit": 9}),
    )
    assert runs.best() is runs[1]
    assert runs.best("fit") is runs[0]
    with pytest.raises(ValueError, match="did you mean 'error'"):
        runs.best("eror")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, unique=True))
def test_the_front_is_what_nothing_beats(scores):
    runs = scored(*((0, "finished", {"error": error, "fit": fit}) for error, fit in scores))
    unbeaten = [a for a in scores if not any(b != a and b[0] <= a[0] and b[1] >= a[1] for b in scores)]
    assert [tuple(run.metrics.values()) for run in runs.front("error", "fit")] == sorted(unbeaten)


@given(st.lists(st.integers(4, 30), min_size=1, max_size=4), st.integers(2, 4))
def test_folds_are_stratified(counts, k):
    y = np.repeat(list("abcd")[: len(counts)], counts)
    held = pd.crosstab(y, jc.folds((np.zeros(len(y)), y), k).assignment())
    assert held.shape[1] == k
    assert (held.max(axis=1) - held.min(axis=1)).max() <= 1


def test_groups_stay_together():
    groups = np.arange(60) // 5
    assignment = jc.folds(np.zeros(60), 3, groups).assignment()
    assert pd.Series(assignment).groupby(groups).nunique().max() == 1
    assert list(np.bincount(assignment)) == [20, 20, 20]


def test_a_fold_is_scaled_by_its_training_rows_only():
    data = jc.folds(ROWS, 5)
    runs = jc.sweep(RunningMean, data, jc.grid(rate=[0.1, 0.2]), scale=True)
    assert len(runs) == 10 and list(runs.summary()["count"]) == [5, 5]
    for run in runs[:5]:
        np.testing.assert_allclose(run.encoding.x.scale, ROWS[data.assignment() != run.labels["fold"]].std(0))


def test_labels_and_weights_follow_their_rows():
    rows = np.arange(12.0)
    split = jc.folds(rows, 3).split(1, Dataset(None, labels=list(rows), sample_weight=rows))
    assert list(split.data) == split.labels == list(split.sample_weight)
    assert sorted([*split.data, *split.validation[1]]) == list(rows)
