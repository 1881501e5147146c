"""Successive halving: at a few points of the way, all but the best third of the settings stop."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from jaxcomp.runs.jobs import Job
from jaxcomp.runs.points import grouped, setting_of
from jaxcomp.runs.results import Sweep

DEFAULT_RUNGS = (1 / 27, 1 / 9, 1 / 3)


def checked_rungs(halving: bool | Sequence[float]) -> tuple[float, ...]:
    rungs = DEFAULT_RUNGS * halving if isinstance(halving, bool) else tuple(halving)
    if list(rungs) != sorted(set(rungs)) or not all(0 < rung < 1 for rung in rungs):
        raise ValueError(f"halving must be True or rising shares of a run between 0 and 1, got {halving}")
    return rungs


def train_with_halving(jobs: Sequence[Job], rungs: Sequence[float], train: Callable[[Sequence[Job]], None]) -> None:
    for index, rung in enumerate(rungs):
        # A resumed job may have passed this rung already.
        climbing = [job for job in jobs if len(job.progress.rungs) <= index]
        ends = [job.until for job in climbing]
        for job in climbing:
            job.until = math.ceil(rung * job.until)
        train(climbing)
        for job, end, score in zip(climbing, ends, _scores([job.progress.run for job in climbing]), strict=True):
            job.until, job.progress = end, dataclasses.replace(job.progress, rungs=(*job.progress.rungs, score))
        jobs = _best_third(jobs, index)
    train(jobs)


def _scores(runs: list[Any]) -> list[float]:
    """Less is better."""
    if all(run.status == "diverged" for run in runs):
        return [math.inf] * len(runs)
    column, sign = Sweep(runs).criterion()
    scores = (sign * float(run.metrics.get(column, math.nan)) for run in runs)
    return [math.inf if math.isnan(score) else score for score in scores]


def _best_third(jobs: Sequence[Job], index: int) -> list[Job]:
    """The seeds and folds of a setting stay together, or lucky seeds and easy folds would win."""

    def rank(repeats: list[Job]) -> tuple[float, float]:
        """As in `best_point`: the share that diverged, and then the mean of the others."""
        scores = [score for job in repeats if (score := job.progress.rungs[index]) < math.inf]
        return 1 - len(scores) / len(repeats), sum(scores) / max(len(scores), 1)

    ranked = sorted(grouped(jobs, lambda job: setting_of(job.progress.labels)), key=rank)
    return [job for repeats in ranked[: math.ceil(len(ranked) / 3)] for job in repeats]
