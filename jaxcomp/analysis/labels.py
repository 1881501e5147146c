"""Units labelled by the rows that they win, and new rows classified or predicted by those units."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcomp.analysis.units import Placed, nearest_among, place, weights_of
from jaxcomp.data.columns import as_numbers
from jaxcomp.data.dataset import classes_and_codes, require_as_many
from jaxcomp.models.maps.scores import purity
from jaxcomp.runs.run import Run


def label_units(run: Run, x: Any, labels: Any) -> Run:
    """A copy of the run whose units are labelled by these rows, as if it had been fitted with `labels`.

    The labels are saved with the run. Rows without a label are passed over.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=3, start=[[0], [4], [10]], steps=0), [[0], [10]])
    >>> unit_labels(label_units(run, [[0], [10]], ["a", "b"])).tolist()
    ['a', None, 'b']
    """
    placed, (classes, codes) = place(run, x), classes_and_codes(labels)
    if run.internal_model.target != "labels":
        raise ValueError(f"the units of {type(run.model).__name__} learn their classes in training")
    require_as_many(placed.x, codes, "labels")
    class_hits = np.zeros((len(weights_of(run)), len(classes) + 1), int)  # The last column is for rows with no label.
    np.add.at(class_hits, (placed.units, codes), ~placed.empty)
    return dataclasses.replace(
        run,
        encoding=dataclasses.replace(run.encoding, classes=classes),
        details=run.details | {"class_hits": class_hits[:, :-1]},
        metrics=run.metrics | {"purity": float(purity(class_hits[:, :-1]))},
    )


def class_shares(run: Run) -> Float[np.ndarray, "units classes"]:
    """The share of each class among a unit's labelled rows, in the order of `run.encoding.classes`; 0 without any."""
    votes = class_votes(run)
    totals = votes.sum(axis=1, keepdims=True)
    return votes / np.where(totals > 0, totals, 1)


def unit_labels(run: Run) -> np.ndarray:
    """Each unit's commonest class, or None if it won no labelled row. A tie goes to the first class in order."""
    votes = class_votes(run)
    return np.where(votes.any(axis=1), run.encoding.classes.astype(object)[votes.argmax(axis=1)], np.array(None))


def classify(run: Run, x: Any) -> np.ndarray:
    """For each row, the label of the nearest unit that has one.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=3, start=[[0], [4], [10]], steps=0), [[0], [10]], labels=["a", "b"])
    >>> classify(run, [[9], [4.5]]).tolist()
    ['b', 'a']
    """
    placed = place(run, x)
    placed.winners()
    return classes_of(run, placed)


def unit_means(run: Run, x: Any, y: Any) -> Float[np.ndarray, "units *outputs"]:
    """The mean of `y` over the rows that each unit wins, and NaN where it wins none. NaN in `y` is passed over."""
    placed, targets = place(run, x), as_numbers(y, "y").astype(np.float64)
    require_as_many(placed.x, targets, "targets")
    if np.isinf(targets).any():
        raise ValueError(f"y has an infinite value in row {np.argwhere(np.isinf(targets))[0, 0]}")
    units, means = len(weights_of(run)), []
    for column in targets.reshape(len(targets), -1).T:
        known = ~np.isnan(column) & ~placed.empty
        counts = np.bincount(placed.units[known], minlength=units)
        means.append(np.bincount(placed.units[known], column[known], units) / np.where(counts > 0, counts, np.nan))
    return np.stack(means, axis=1).reshape(units, *targets.shape[1:])


def regress(run: Run, x: Any, means: Any) -> Float[np.ndarray, "rows *outputs"]:
    """For each row, the value of the nearest unit that has one. `means` is what `unit_means` gives.

    >>> import jaxcomp as jc
    >>> x, y = [[0], [1], [10]], [1.0, 2.0, 7.0]
    >>> run = jc.fit(jc.SOM(shape=3, start=[[0], [4], [10]], steps=0), x)
    >>> regress(run, [[4.5], [8]], unit_means(run, x, y)).tolist()
    [1.5, 7.0]
    """
    placed, values = place(run, x), as_numbers(means, "means")
    if len(values) != len(weights_of(run)):
        raise ValueError(f"there are {len(weights_of(run))} units, but {len(values)} means")
    columns = []
    for column in values.reshape(len(values), -1).T:
        if np.isnan(column).all():
            raise ValueError("no unit has a mean")
        columns.append(np.where(placed.empty, np.nan, column[nearest_among(run, placed, ~np.isnan(column))]))
    return np.stack(columns, axis=1).reshape(-1, *values.shape[1:])


def classes_of(run: Run, placed: Placed) -> np.ndarray:
    """`classify`, for rows whose winners are known."""
    votes = class_votes(run)
    return run.encoding.classes[votes.argmax(axis=1)[nearest_among(run, placed, votes.any(axis=1))]]


def has_labels(run: Run) -> bool:
    return bool(np.any(run.details.get("class_hits", 0)))


def class_votes(run: Run) -> Float[np.ndarray, "units classes"]:
    """How strongly each unit stands for each class. A supervised model's units have one class each."""
    weights_of(run)
    if run.internal_model.target == "classification":
        return np.equal.outer(run.internal_state.labels, np.arange(len(run.encoding.classes))).astype(float)
    if not has_labels(run):
        raise ValueError("the units have no labels; fit with labels=..., or use label_units(run, x, labels)")
    return run.details["class_hits"]
