"""The result of a sweep, and the ways to choose from it."""

__lazy_modules__ = ["pandas"]

import functools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from jaxcomp.core.model import Goal
from jaxcomp.core.pytree import suggestion
from jaxcomp.runs.archive import write_archive
from jaxcomp.runs.points import Point, grouped, setting_of
from jaxcomp.runs.pooling import estimate
from jaxcomp.runs.run import VALIDATION, Run


class Sweep:
    """Runs in the order of their points. `sweep[i]` is the `Run` in row `i` of `table`.

    Methods that choose take a `metric`, by default the model's first, and use its `validation_` column if there is
    one. `goal` is `"min"` or `"max"`, and is needed only for a metric whose direction the model does not declare.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = tuple(runs)

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __getitem__(self, index: Any) -> Any:
        return Sweep(self.runs[index]) if isinstance(index, slice) else self.runs[index]

    def __repr__(self) -> str:
        return f"Sweep of {len(self)} runs over {', '.join(self.labels)}"

    @property
    def labels(self) -> list[str]:
        """The labels' names."""
        return list(dict.fromkeys(name for run in self for name in run.labels))

    @property
    def metrics(self) -> list[str]:
        """The metrics' names."""
        return list(dict.fromkeys(name for run in self for name in run.metrics))

    @functools.cached_property
    def table(self) -> pd.DataFrame:
        """A row for each run: labels, metrics and status."""
        rows = [{**run.labels, **run.metrics, "status": run.status} for run in self]
        return pd.DataFrame(rows, columns=[*self.labels, *self.metrics, "status"])

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """With `every`, a row for each run and recorded step. The column `run` is the row of `table`."""
        rows = [{"run": index, **run.labels, **record} for index, run in enumerate(self) for record in run.records]
        return pd.DataFrame(rows, columns=["run", *self.labels, "step", *self.metrics])

    def criterion(self, metric: str | None = None, goal: Goal = None) -> tuple[str, int]:
        """The column that ranks the runs, and the sign, 1 or -1, that makes less better."""
        known = self.metrics
        goals = {name: direction for run in self for name, direction in run.model.goals.items()}
        if metric is None:
            ranking = [name for name, direction in goals.items() if direction and name in known]
            if not ranking:
                raise ValueError("no metric ranks these runs: all diverged, or the model declares no goals")
            metric = ranking[0]
        if metric not in known:
            raise ValueError(f"unknown metric {metric!r}; {suggestion(metric, known)}")
        goal = goal or goals.get(metric.removeprefix(VALIDATION))
        if goal not in ("min", "max"):
            raise ValueError(f"say which way {metric!r} is better: goal='min' or goal='max'")
        return VALIDATION + metric if VALIDATION + metric in known else metric, 1 if goal == "min" else -1

    def counted(self) -> "Sweep":
        """The runs that can be compared: the finished ones, or the stopped ones if none finished."""
        for status in ("finished", "stopped"):
            if runs := [run for run in self if run.status == status]:
                return Sweep(runs)
        raise ValueError("every run diverged; try lower rates" if self.runs else "the sweep has no runs yet")

    def ranked(self, metric: str | None = None, goal: Goal = None) -> "Sweep":
        """The `counted` runs, best first."""
        candidates = self.counted()
        column, sign = self.criterion(metric, goal)
        scored = [run for run in candidates if not math.isnan(_value(run, column))]
        if not scored:
            raise ValueError(f"no run has a value for {column!r}")
        return Sweep(sorted(scored, key=lambda run: sign * _value(run, column)))

    def best(self, metric: str | None = None, goal: Goal = None) -> Run:
        """The single best run. To choose a setting rather than a lucky seed, use `best_point`."""
        return self.ranked(metric, goal)[0]

    def front(self, first: str, second: str) -> "Sweep":
        """The runs that no other beats on both metrics, in order of the first."""
        column, sign = self.criterion(second)
        front: list[Run] = []
        for run in self.ranked(second).ranked(first):
            if not front or sign * _value(run, column) < sign * _value(front[-1], column):
                front.append(run)
        return Sweep(front)

    def summary(self) -> pd.DataFrame:
        """A row for each setting, over its seeds and folds.

        The columns are the labels, each metric's `<metric>_mean` and standard error `<metric>_sem`, the `count` of
        runs in them, and the number of `failures`, runs that diverged. With folds, `validation_` metrics are pooled
        over the held-out rows, and the standard error is taken over the folds. Otherwise it is over the seeds.
        """
        metrics, rows = self.metrics, []
        counted = "finished" if any(run.status == "finished" for run in self) else "stopped"
        for runs in self._by_setting():
            kept = [run for run in runs if run.status == counted]
            row = setting_of(runs[0].labels)
            for metric in metrics:
                row[f"{metric}_mean"], row[f"{metric}_sem"] = estimate(kept, metric)
            rows.append(row | {"count": len(kept), "failures": sum(run.status == "diverged" for run in runs)})
        return pd.DataFrame(rows)

    def best_point(self, metric: str | None = None, goal: Goal = None) -> Point:
        """The setting with the best mean over seeds and folds, among those that diverge least often."""
        status = self.counted()[0].status
        column, sign = self.criterion(metric, goal)

        def rank(runs: list[Run]) -> tuple[bool, float, float]:
            mean = estimate([run for run in runs if run.status == status], column)[0]
            return math.isnan(mean), sum(run.status == "diverged" for run in runs) / len(runs), sign * mean

        return setting_of(min(self._by_setting(), key=rank)[0].labels)

    def save(self, path: str | os.PathLike) -> None:
        """Write every run to one `.npz` file, all at once or not at all. Read it back with `load`."""
        write_archive(path, {"kind": "sweep", "runs": list(self.runs)})

    def _by_setting(self) -> list[list[Run]]:
        return grouped(self, lambda run: setting_of(run.labels))


def _value(run: Run, metric: str) -> float:
    return float(run.metrics.get(metric, math.nan))
