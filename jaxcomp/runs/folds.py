"""Cross-validation and held-out rows."""

import dataclasses
from typing import Any

import numpy as np

from jaxcomp.data.columns import as_pandas
from jaxcomp.data.dataset import Dataset, require_as_many, split_pair
from jaxcomp.data.encoding import distinct_labels


@dataclasses.dataclass(frozen=True, eq=False)
class Folds:
    """Data that a sweep splits by the label `fold`. Make it with `folds`."""

    data: Any
    k: int
    groups: Any = None
    seed: int = 0

    def assignment(self, labels: Any = None) -> np.ndarray:
        """The fold in which each row is held out. `labels` stand in for a pair's `y`."""
        x, y = split_pair(self.data)
        y = labels if y is None else y
        require_as_many(x, y)
        require_as_many(x, self.groups, "groups")
        classes = _classes(y, len(x))
        random = np.random.default_rng(self.seed)
        if self.groups is not None:
            return _deal_groups(distinct_labels(self.groups)[1], classes, self.k, random)
        shuffled = random.permutation(len(x))
        assignment = np.empty(len(x), int)
        assignment[shuffled[np.argsort(classes[shuffled], kind="stable")]] = np.arange(len(x)) % self.k
        return assignment

    def split(self, fold: int, options: Dataset) -> Dataset:
        """One fold's training and validation rows, with the labels and weights of `options` split alike."""
        if fold not in range(self.k):
            raise ValueError(f"fold must be 0 to {self.k - 1}, got {fold}")
        if options.validation is not None:
            raise ValueError("folds hold out rows of their own; pass either folds or validation")
        held = self.assignment(options.labels) == fold
        if options.sample_weight is not None and len(options.sample_weight) != len(held):
            raise ValueError(f"the data has {len(held)} rows, but sample_weight has {len(options.sample_weight)}")
        validation = _take(self.data, held)
        return dataclasses.replace(
            options,
            data=_take(self.data, ~held),
            validation=validation if options.labels is None else (validation, _take(options.labels, held)),
            labels=_take(options.labels, ~held),
            sample_weight=_take(options.sample_weight, ~held),
        )


def folds(data: Any, k: int, groups: Any = None, *, seed: int = 0) -> Folds:
    """Data for k-fold cross-validation: a sweep runs each point on every fold and scores it on the held-out rows.

    Rows are shuffled, and stratified where they have classes. Scaling and centers use a fold's training rows only.

    Args:
        data: `x` or `(x, y)`.
        k: The number of folds.
        groups: A label for each row; rows with the same one stay in one fold.
        seed: Of the shuffle.

    >>> np.bincount(folds(np.zeros((7, 2)), 3).assignment()).tolist()
    [3, 2, 2]
    """
    rows = len(split_pair(data)[0])
    if not isinstance(k, int | np.integer) or not 2 <= k <= rows:
        raise ValueError(f"the number of folds must be from 2 to the number of rows, {rows}; got {k}")
    return Folds(data, int(k), groups, seed)


def _classes(y: Any, rows: int) -> np.ndarray:
    """Each row's class, or one class for all where the target's values hardly repeat."""
    if y is not None and np.size(y) == rows:
        values, classes = distinct_labels(y)
        if len(values) <= rows / 2:
            return classes
    return np.zeros(rows, int)


def _deal_groups(groups: np.ndarray, classes: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
    """Largest first, each group joins the fold that has the least of its classes, and then the fewest rows."""
    sizes = np.bincount(groups)
    if len(sizes) < k:
        raise ValueError(f"{k} folds need at least {k} groups, got {len(sizes)}")
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    held, filled = np.zeros((k, classes.max() + 1)), np.zeros(k)
    assignment = np.empty(len(groups), int)
    shuffled = random.permutation(len(sizes))
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        rows = members[group]
        fold = np.lexsort((filled, held[:, classes[rows]].sum(1)))[0]
        np.add.at(held[fold], classes[rows], 1)
        filled[fold] += len(rows)
        assignment[rows] = fold
    return assignment


def _take(values: Any, rows: np.ndarray) -> Any:
    if values is None:
        return None
    if isinstance(values, tuple) and len(values) == 2:
        return tuple(_take(part, rows) for part in values)
    if isinstance(values, list):
        return [value for value, taken in zip(values, rows, strict=True) if taken]
    values = as_pandas(values)
    return values.iloc[rows] if hasattr(values, "iloc") else np.asarray(values)[rows]
