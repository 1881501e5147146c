"""From a job's finished state and measurements to its `Run`: checking, reporting and recording."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxcomp.core.model import Model
from jaxcomp.data.dataset import split_pair
from jaxcomp.runs.batches import Outcome
from jaxcomp.runs.jobs import Job, Progress
from jaxcomp.runs.pooling import HELD_OUT_MOMENTS, HELD_OUT_ROWS
from jaxcomp.runs.run import VALIDATION, Run, Status
from jaxcomp.runs.shelf import Shelf

OwnMetrics = Mapping[str, Callable[[Run, Any], Any]]


@dataclasses.dataclass(frozen=True)
class Scorer:
    """The options of a sweep that say when runs are scored, and what is kept."""

    every: int | None = None
    snapshots: bool = False
    metrics: OwnMetrics = dataclasses.field(default_factory=dict)
    shelf: Shelf = dataclasses.field(default_factory=Shelf)

    def next_mark(self, job: Job) -> int:
        """The next step at which a job is scored."""
        if self.every is None:
            return job.until
        records = job.progress.records
        return min(job.until, records[-1]["step"] + self.every if records else 0)

    def observe(self, job: Job, outcome: Outcome, step: int, done: bool) -> Progress:
        """A job's progress after it has been measured at one of its marks."""
        taken = job.prepared.model.steps_taken(outcome.state) if done else None
        step = step if taken is None else taken
        run = self._run(job, outcome, step, "finished" if done or step >= job.duration else "stopped")
        last = run.status != "stopped" or step == job.until
        progress = job.progress
        records, snapshots = progress.records, progress.snapshots
        if self.every is not None:
            records += ({"step": step, **run.metrics},)
            snapshots += (run,) if self.snapshots else ()
        if last:
            run = dataclasses.replace(run, records=records, snapshots=snapshots)
        if run.status != "stopped":
            return dataclasses.replace(progress, leaves=None, records=(), snapshots=(), run=run)
        if self.every is not None and step % self.every == 0:
            # Only regular marks are kept for later: a run that goes on has the history of one that never stopped.
            progress = dataclasses.replace(progress, records=records, snapshots=snapshots)
        return dataclasses.replace(progress, run=run if last else None)

    def _run(self, job: Job, outcome: Outcome, step: int, status: Status) -> Run:
        model, data, encoding, validation, *_ = job.prepared
        state, scores = model.report(outcome.state, outcome.measured, encoding)
        metrics: dict[str, Any] = {}
        details: dict[str, Any] = {}
        if model.diverged(state):
            status = "diverged"
        else:
            has_own_score = type(model).score is not Model.score
            metrics, details = _scalars_and_arrays(model.score(state, data, encoding) if has_own_score else scores)
            if validation is not None:
                scores = model.report(outcome.state, outcome.held_out, encoding)[1]
                scores = model.score(state, validation, encoding) if has_own_score else scores
                scalars, arrays = _scalars_and_arrays({VALIDATION + name: value for name, value in scores.items()})
                metrics |= scalars
                if "fold" in job.progress.labels:
                    details[HELD_OUT_ROWS] = np.array([len(split_pair(job.source.dataset.validation)[0])])
                    details |= {name: array for name, array in arrays.items() if name == HELD_OUT_MOMENTS}
            ranking = next((metrics[name] for name, goal in model.goals.items() if goal and name in metrics), 0)
            if not math.isfinite(ranking):
                status, metrics, details = "diverged", {}, {}
        state, details = self.shelf.keep((state, details))
        labels, provenance = job.progress.labels, job.provenance
        run = Run(
            job.progress.model, labels, status, step, metrics, details, encoding, model, state, (), (), provenance
        )
        if status == "diverged" or not self.metrics:
            return run
        dataset = job.source.dataset
        own = {name: float(metric(run, dataset.data)) for name, metric in self.metrics.items()}
        if dataset.validation is not None:
            own |= {VALIDATION + name: float(metric(run, dataset.validation)) for name, metric in self.metrics.items()}
        return dataclasses.replace(run, metrics=metrics | own)


def _scalars_and_arrays(scores: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    arrays = {name: np.asarray(value) for name, value in scores.items()}
    scalars = {name: _number(value) for name, value in arrays.items() if value.ndim == 0}
    return scalars, {name: value for name, value in arrays.items() if value.ndim}


def _number(value: np.ndarray) -> Any:
    """A float32 becomes the shortest decimal that stands for it: 0.4, and not 0.4000000059604645."""
    return float(str(value)) if value.dtype == np.float32 else value.item()
