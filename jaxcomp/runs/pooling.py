"""One value of a metric for all the seeds and folds of a setting, with its standard error."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxcomp.runs.run import VALIDATION, Run

HELD_OUT_ROWS, HELD_OUT_MOMENTS = VALIDATION + "rows", VALIDATION + "target_moments"
"""What the run of a fold keeps in its `details`, so that its errors can be pooled with those of the other folds."""


def estimate(runs: Sequence[Run], metric: str) -> tuple[float, float]:
    """The mean over seeds, and its standard error over the seeds. Runs that lack the metric are passed over.

    With folds, each seed's `validation_` metric is first pooled over all held-out rows. The error is then the
    jackknife's over the folds, since seeds that share their rows are no independent repeats.
    """
    runs = [run for run in runs if not math.isnan(run.metrics.get(metric, math.nan))]
    values = np.array([run.metrics[metric] for run in runs], float)
    folds = np.unique([run.labels.get("fold", 0) for run in runs], return_inverse=True)[1]
    if not folds.any():
        mean = values.mean() if runs else math.nan
        return mean, values.std(ddof=1) / math.sqrt(len(runs)) if len(runs) > 1 else math.nan

    terms, from_means = _as_row_means(runs, metric, values)
    is_held_out = metric.startswith(VALIDATION)
    rows = np.array([run.details.get(HELD_OUT_ROWS, [1]) if is_held_out else [1] for run in runs], float)
    seeds = np.unique([run.seed for run in runs], return_inverse=True)[1]
    sums = np.zeros((seeds.max() + 1, folds.max() + 1, 1 + terms.shape[1]))
    np.add.at(sums, (seeds, folds), np.hstack([rows, rows * terms]))

    def over_seeds(sums: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nanmean(from_means(sums[..., 1:] / sums[..., :1]), axis=0)

    total = sums.sum(1)
    without_each_fold = over_seeds(total[:, None] - sums)
    return float(over_seeds(total)), float(without_each_fold.std() * math.sqrt(folds.max()))


def _as_row_means(runs: list[Run], metric: str, values: np.ndarray) -> tuple[np.ndarray, Callable[..., np.ndarray]]:
    """Each run's terms that are means over its rows, and the function that makes the metric of such means."""
    if metric == VALIDATION + "rmse":
        return values[:, None] ** 2, lambda means: np.sqrt(np.maximum(means[..., 0], 0))
    if metric == VALIDATION + "r2" and all(HELD_OUT_MOMENTS in run.details for run in runs):
        mean, variance, squared_error = np.stack([run.details[HELD_OUT_MOMENTS] for run in runs], axis=1)
        shift = mean - mean[0]  # Around a value of the target itself, or its variance might cancel.
        return np.hstack([shift, variance + shift**2, squared_error]), _explained_share
    return values[:, None], lambda means: means[..., 0]


def _explained_share(means: np.ndarray) -> np.ndarray:
    """R2, averaged over the outputs. A constant target has no variance to explain: it is either met or missed."""
    shift, square, squared_error = np.split(means, 3, axis=-1)
    variance = square - shift**2
    return 1 - np.where(variance <= 0, squared_error > 1e-12, squared_error / variance).mean(-1)
