"""A summary over folds is the statistic of all the held-out predictions together."""

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

import jaxcomp as jc

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(12, 2))
Y = np.stack([1e6 + X[:, 0], 30 * np.sin(X[:, 1])], axis=1)
STATISTICS = {
    "rmse": lambda y, answers: np.sqrt(np.mean((y - answers) ** 2)),
    "mae": mean_absolute_error,
    "r2": r2_score,
}


@pytest.mark.parametrize("data", [jc.folds((X, Y), 12), jc.folds((X, Y), 3, [0] * 7 + [1] * 3 + [2] * 2)])
def test_errors_are_pooled_and_their_standard_error_is_over_the_folds(data, tmp_path):
    jc.sweep(jc.PseudoInverseRBF(3, ridge=0.1), data, jc.grid(seed=range(2))).save(tmp_path / "runs.npz")
    runs, folds, answers = jc.load(tmp_path / "runs.npz"), data.assignment(), np.zeros((2, *Y.shape))
    for run in runs:
        held = folds == run.labels["fold"]
        answers[run.seed, held] = run.predict(X[held])
    summary = runs.summary().iloc[0]
    for name, statistic in STATISTICS.items():
        chosen_rows = [folds >= 0, *(folds != fold for fold in range(data.k))]
        whole, *partial = (np.mean([statistic(Y[rows], one[rows]) for one in answers]) for rows in chosen_rows)
        assert summary[f"validation_{name}_mean"] == pytest.approx(whole, 1e-4)
        assert summary[f"validation_{name}_sem"] == pytest.approx(np.std(partial) * np.sqrt(data.k - 1), 1e-3)


def test_seeds_that_change_nothing_do_not_shrink_the_standard_error():
    model, data = jc.Competitive(2, steps=0, start=X[:2]), jc.folds(X, 3)
    one, many = (jc.sweep(model, data, jc.grid(seed=range(count))) for count in (1, 5))
    for name in ("quantization_error", "validation_quantization_error"):
        assert many.summary()[f"{name}_sem"][0] == pytest.approx(one.table[name].sem())
