"""`jaxcomp rbf`: sweep RBF networks on a table, and rank them on held-out rows."""

import argparse
import warnings

import numpy as np
import pandas as pd

from jaxcomp import plot
from jaxcomp.cli.arguments import HELD_OUT, TASK_METRICS
from jaxcomp.cli.columns import choose_columns
from jaxcomp.cli.flags import builder, model_axes
from jaxcomp.cli.folder import Folder
from jaxcomp.cli.sweeping import swept
from jaxcomp.data.names import listing
from jaxcomp.models.rbf.trainings import TRAININGS
from jaxcomp.runs.folds import folds
from jaxcomp.runs.run import Run

_MOST_NUMBERED_CLASSES, _ROWS_A_CLASS = 10, 5
_MOST_TARGET_FIGURES = 12

Pair = tuple[pd.DataFrame, pd.DataFrame]


def run(arguments: argparse.Namespace) -> None:
    trainings = list(dict.fromkeys(arguments.training))
    axes = model_axes(arguments, *(TRAININGS[name] for name in trainings))
    chosen = choose_columns(arguments, _example, arguments.target, are_labels=lambda y: _are_classes(y, arguments.task))
    x, y, notes = chosen.features, chosen.targets, chosen.notes
    if chosen.weights is not None:
        warnings.warn("this command ignores the file's sample weights", stacklevel=2)
    if y.columns.empty:
        raise ValueError(f"name the column to predict with --target; the columns are {listing(x.columns)}")
    task = _task(y, arguments.task)
    if arguments.metric and arguments.metric.removeprefix("validation_") not in TASK_METRICS[task]:
        raise ValueError(f"a {task} has no metric {arguments.metric!r}; choose from {', '.join(TASK_METRICS[task])}")
    training, held_out = _split((x, y), arguments)
    with swept(
        arguments,
        builder(TRAININGS, "training", task=task),
        training,
        {"training": trainings, **axes},
        notes=notes | {"targets": list(y.columns)},
        validation=held_out,
        scale=not arguments.no_scale,
    ) as (_, best, folder):
        if folder is not None:
            _draw(folder, best, (x, y), held_out)


def _are_classes(targets: pd.DataFrame, asked: str | None) -> bool:
    """Unless the task is given, text is classes, and so are a few whole numbers that repeat."""
    if asked or targets.shape[1] > 1:
        return asked == "classification"
    column = targets.iloc[:, 0]
    few = column.nunique() <= min(_MOST_NUMBERED_CLASSES, max(2, len(column) // _ROWS_A_CLASS))
    return column.dtype.kind not in "iuf" or (few and (column % 1 == 0).all())


def _task(targets: pd.DataFrame, asked: str | None) -> str:
    """The choice is printed."""
    column, names = targets.iloc[:, 0], listing(map(repr, targets.columns))
    text, distinct = column.dtype.kind not in "iuf", column.nunique()
    task = "classification" if _are_classes(targets, asked) else "regression"
    if task == "regression":
        hint = "" if asked or targets.shape[1] > 1 or (column % 1).any() else "; for classes add --task classification"
        print(f"Taking {names} as numbers{hint}.")
        return task
    if targets.shape[1] > 1:
        raise ValueError(f"a classification has one target column, got {names}")
    if distinct < 2:
        raise ValueError(f"the target {names} has the one value {column.iloc[0]} in every row")
    hint = "" if asked or text else "; for numbers add --task regression"
    print(f"Taking {names} as {distinct:,} classes ({listing(map(str, sorted(column.unique())))}){hint}.")
    return task


def _split(data: Pair, arguments: argparse.Namespace) -> tuple[Pair, Pair | None]:
    """The training rows and the held-out ones, which are the same for every seed and have the same mix of classes."""
    if arguments.folds is not None:
        if arguments.held_out is not None:
            raise ValueError("--folds holds out rows of its own, so it takes no --held-out")
        return data, None
    share, count = HELD_OUT if arguments.held_out is None else arguments.held_out, len(data[0])
    if not 0 <= share < 1:
        raise ValueError(f"--held-out is a share from 0 to below 1, got {share:g}")
    if share == 0:
        print("No rows are held out, so the scores flatter the larger networks.")
        return data, None
    if share * count < 1:
        raise ValueError(f"{count} rows are too few to hold out {share:.0%} of them; add --held-out 0")
    # With a fold for each row, the assignment is a shuffle that keeps each class together.
    places = folds(data, count).assignment()
    held = np.floor((places + 1) * share) > np.floor(places * share)
    print(f"Training on {count - held.sum():,} rows and ranking on {held.sum():,} held out.")
    return (data[0][~held], data[1][~held]), (data[0][held], data[1][held])


def _draw(folder: Folder, best: Run, everything: Pair, held_out: Pair | None) -> None:
    features, targets = len(best.encoding.x.offset), everything[1].shape[1]
    for output in range(min(targets, _MOST_TARGET_FIGURES)):
        suffix = f"_{output + 1}.png" if targets > 1 else ".png"
        ax = plot.predicted_against_true(best, *(held_out or everything), output=output)
        ax.set_title(ax.get_title() + (" held out" if held_out else " of training"))
        folder.figure("fit" + suffix, ax)
        if features == 1 and best.model.task == "regression":
            folder.figure("bases" + suffix, plot.fit_with_bases(best, *everything, output=output))
    if features > 1 and best.model.task == "classification":
        folder.figure("regions.png", plot.decision_regions(best, *everything))


def _example() -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.uniform(-8, 8, 400)
    table = pd.DataFrame({"x": x, "y": np.sinc(x / 2) + 0.05 * random.normal(size=len(x))})
    table.attrs["label"] = "y"
    return table
