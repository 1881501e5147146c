"""What the training commands share: the sweep, its table, and its files."""

import argparse
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from jaxcomp import plot
from jaxcomp.cli.folder import REFITTED_FILE, Folder
from jaxcomp.core.pytree import suggestion
from jaxcomp.io.tables import write_table
from jaxcomp.runs.api import sweep
from jaxcomp.runs.checkpoints import CheckpointMismatch, only_writer
from jaxcomp.runs.folds import folds
from jaxcomp.runs.loading import RESULTS_FILE, load
from jaxcomp.runs.points import grid, label_text
from jaxcomp.runs.results import Sweep
from jaxcomp.runs.run import VALIDATION, Run

_SHOWN_RUNS, _SHOWN_METRICS = 8, 5


class Outcome(NamedTuple):
    """A finished sweep, the run to show, and the folder for the command's own files if there is one."""

    runs: Sweep
    best: Run
    folder: Folder | None


@contextlib.contextmanager
def swept(
    arguments: argparse.Namespace,
    build: Any,
    data: Any,
    axes: Mapping[str, Sequence[Any]],
    *,
    tables: Sequence[str] = (),
    notes: dict[str, Any] | None = None,
    **options: Any,
) -> Iterator[Outcome]:
    """Sweep `axes` by the seeds, print the best runs and write the common files; the body writes the command's own.

    `tables` are the files that the body will write and that could be an input, so that a clash is refused before
    training. `notes` go to the folder's record, for `predict`. `options` go to `sweep`.
    """
    if arguments.seeds < 1:
        raise ValueError(f"--seeds must be at least 1, got {arguments.seeds}")
    goals = getattr(build, "goals", None)
    if arguments.metric and isinstance(goals, dict) and not goals.get(arguments.metric.removeprefix(VALIDATION)):
        ranking = [name for name, goal in goals.items() if goal]
        raise ValueError(f"runs cannot be ranked by {arguments.metric!r}; {suggestion(arguments.metric, ranking)}")
    points = grid(**axes, seed=range(arguments.seed, arguments.seed + arguments.seeds))
    k = getattr(arguments, "folds", None)
    if arguments.every is not None:
        options["every"] = arguments.every
    source = data if k is None else folds(data, k)
    inputs = filter(None, (arguments.file, getattr(arguments, "optimum", None)))
    folder = None if arguments.out is None else Folder(arguments.out, arguments.overwrite, inputs)

    with contextlib.ExitStack() as stack:
        if folder is not None:
            folder.check([*tables, "runs.csv", *["history.csv"] * ("every" in options)])
            stack.enter_context(only_writer(folder.root / "results"))
            stack.enter_context(folder.renewed(arguments.words, metric=arguments.metric, **(notes or {})))
        runs = _sweep_into(folder, build, source, points, options)
        best = runs.best(arguments.metric)
        _print_table(runs, arguments.metric, by_setting=k is not None)
        if k is not None:
            best = sweep(build, data, [runs.best_point(arguments.metric)], seed=arguments.seed, **options)[0]
        if folder is not None:
            if k is not None:
                best.save(folder.path(REFITTED_FILE))
            _write_common_files(folder, runs, arguments.metric)
        yield Outcome(runs, best, folder)
    if folder is None:
        print("Add --out DIR to keep the runs and draw the figures.")
    else:
        print(f"Wrote to {folder.root}: {', '.join([RESULTS_FILE, *folder.record['files']])}")


def _sweep_into(folder: Folder | None, build: Any, data: Any, points: Any, options: dict[str, Any]) -> Sweep:
    if folder is None:
        return sweep(build, data, points, **options)
    try:
        runs = sweep(build, data, points, checkpoint=folder.checkpoint, **options)
    except CheckpointMismatch as error:
        if not folder.overwrite:
            advice = "Choose another --out, or add --overwrite."
            raise ValueError(f"{folder.root} was filled by another command: {error.difference}. {advice}") from None
        folder.checkpoint.unlink()  # It is left from another command that did not finish.
        runs = sweep(build, data, points, checkpoint=folder.checkpoint, **options)
    everything = load(folder.checkpoint)
    if len(everything) > len(runs):
        print(f"With {len(everything) - len(runs)} earlier runs from {folder.root}.")
    return everything


def _print_table(runs: Sweep, metric: str | None, by_setting: bool) -> None:
    column, sign = runs.criterion(metric)
    prefix = VALIDATION if column.startswith(VALIDATION) else ""
    declared = [prefix + name for name in runs[0].model.goals if prefix + name in runs.metrics]
    metrics = list(dict.fromkeys([column, *declared]))[:_SHOWN_METRICS]
    if by_setting:
        table = runs.summary().sort_values(f"{column}_mean", ascending=sign > 0)
        shown = [*runs.labels, f"{column}_mean", f"{column}_sem", "count"]
        heading = f"Best of {len(table)} settings in {len(runs)} runs"
    else:
        table, shown = runs.ranked(metric)[:_SHOWN_RUNS].table, [*runs.labels, *metrics]
        heading = f"Best of {len(runs)} runs" if len(runs) > 1 else "One run"
    diverged = sum(run.status == "diverged" for run in runs)
    print(f"{heading}, by {column}" + (f" ({diverged} diverged):" if diverged else ":"))
    print(table[[name for name in shown if name in table]].head(_SHOWN_RUNS).map(_cell).to_string(index=False))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.5g}"
    return label_text(value)


def _write_common_files(folder: Folder, runs: Sweep, metric: str | None) -> None:
    def plain(table: pd.DataFrame) -> pd.DataFrame:
        objects = [name for name in runs.labels if table[name].dtype == object]
        return table.assign(**{name: table[name].map(label_text) for name in objects})

    write_table(plain(runs.table), folder.path("runs.csv"))
    if len(runs) > 1:
        folder.figure("sweep.png", plot.overview(runs, metric))
    if len(runs.history):
        write_table(plain(runs.history), folder.path("history.csv"))
        folder.figure("learning.png", plot.learning_curves(runs, metric))
