"""`fit` and `sweep`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import jax

from jaxcomp.core.pytree import is_switch
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.extremes import NeedsFloat64
from jaxcomp.runs.checkpoints import checkpointing
from jaxcomp.runs.driver import Driver
from jaxcomp.runs.folds import Folds
from jaxcomp.runs.halving import checked_rungs, train_with_halving
from jaxcomp.runs.jobs import Job, Planner
from jaxcomp.runs.placement import on_fastest_device
from jaxcomp.runs.points import checked_points
from jaxcomp.runs.processes import form_team
from jaxcomp.runs.results import Sweep
from jaxcomp.runs.run import Run
from jaxcomp.runs.scoring import OwnMetrics, Scorer


def fit(
    model: Any,
    data: Any = None,
    *,
    seed: int = 0,
    validation: Any = None,
    until: int | None = None,
    every: int | None = None,
    checkpoint: str | os.PathLike | None = None,
    **options: Any,
) -> Run:
    """Train one model on rows `x`, a pair `(x, y)` or cities. It is a sweep of one point, with all its options.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.random.default_rng(0).random((500, 2))
    >>> jc.fit(jc.SOM(shape=(5, 5)), x, seed=1).state.weights.shape
    (25, 2)
    """
    if isinstance(data, Folds):
        raise ValueError("folds make several runs; pass them to sweep")
    options |= {"seed": seed, "validation": validation, "until": until, "every": every, "checkpoint": checkpoint}
    return sweep(model, data, None, **options)[0]


def sweep(
    build: Any,
    data: Any,
    points: Iterable[Mapping[str, Any]] | None,
    *,
    seed: int = 0,
    validation: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
    scale: bool | None = None,
    stream: bool | None = None,
    until: int | None = None,
    every: int | None = None,
    snapshots: bool = False,
    metrics: OwnMetrics | None = None,
    halving: bool | Sequence[float] = False,
    checkpoint: str | os.PathLike | None = None,
    progress: bool | None = None,
    distributed: bool = True,
) -> Sweep:
    """Train a model for each point, on every core or device.

    Args:
        build: A model class, a model whose fields the labels replace, or any function from the labels to a model.
        data: What the models learn from; or `folds(data, k)`; or a function from some of the labels to either.
        points: A dict of labels for each run, such as `grid` gives. `seed` and `fold` are not passed to `build`.
        seed: For points that have none.
        validation: Held-out data, scored as `validation_<metric>`.
        labels: A class for each row, for models that take `x` alone.
        sample_weight: A weight for each row. A weight of 3 counts as three copies.
        scale: Whether to standardize each feature. By default RBF networks do, and maps only center.
        stream: Have `BatchSOM` read its rows a part at a time, split over all devices and processes. By default it
            does so for a memory-mapped array.
        until: Stop at this step, without changing the schedules.
        every: Record the metrics in `history` every so many steps.
        snapshots: With `every`, also keep each recorded state, in `run.snapshots`.
        metrics: Your own, by name: functions `(run, data) -> float`.
        halving: Keep only the best third of the settings at each of these shares of a run. True is 1/27, 1/9, 1/3.
        checkpoint: A file that keeps the progress. The same call continues from it, and more points extend it.
        progress: Show a bar. By default, on a terminal or in a notebook.
        distributed: After `jax.distributed.initialize`, share the runs among the processes, which must all make this
            call. False keeps it to this process.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.random.default_rng(0).random((500, 2))
    >>> runs = jc.sweep(jc.SOM(shape=(5, 5)), x, jc.grid(radius=[0.5, 3], seed=range(3)))
    >>> len(runs), runs.best_point("quantization_error")
    (6, {'radius': 0.5})
    """
    for name, value, least in (("until", until, 0), ("every", every, 1)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise ValueError(f"{name} must be a whole number of steps, at least {least}; got {value!r}")
    switches = {
        "scale": scale,
        "stream": stream,
        "snapshots": snapshots,
        "progress": progress,
        "distributed": distributed,
    }
    for name, switch in switches.items():
        if switch is not None and not is_switch(switch):
            advice = "; to weight features, multiply their columns" if name == "scale" else ""
            raise ValueError(f"{name} must be True or False, got {switch!r}{advice}")
    if snapshots and every is None:
        raise ValueError("snapshots need every, the number of steps between them")
    rungs, scorer = checked_rungs(halving), Scorer(every, snapshots, metrics or {})
    asked = checked_points([{}] if points is None else points)

    def planned() -> tuple[Planner, list[Job]]:
        dataset = Dataset(None, validation, labels, sample_weight, scale, stream, distributed)
        planner = Planner(build, data, dataset, scorer.metrics)
        return planner, [planner.job(point) for unexpanded in asked for point in planner.expand(unexpanded, seed)]

    in_float64 = jax.enable_x64.value
    try:
        planner, jobs = planned()
    except NeedsFloat64:
        with jax.enable_x64(in_float64 := True):
            planner, jobs = planned()
        for job in jobs:
            job.fingerprints |= {"precision": "float64"}
    for job in jobs:
        job.until = job.until if until is None else min(job.until, int(until))

    kind = "run" if points is None else "sweep"
    options = {"every": every, "snapshots": snapshots, "metrics": list(scorer.metrics), "halving": rungs}
    team = form_team(jobs, distributed, checkpoint is not None)
    with (
        jax.enable_x64(in_float64),
        on_fastest_device(jobs),
        team.assembled(),
        checkpointing(checkpoint if team.leads else None, kind, jobs, planner, options) as save_if_due,
    ):
        team.hand_out()
        train_with_halving(jobs, rungs, Driver(scorer, team, save_if_due, progress, len(jobs)).train)
    return Sweep([job.progress.run for job in jobs if job.progress.run])
