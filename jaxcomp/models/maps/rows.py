"""The training rows of a prototype model, without those that it must not learn from."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np

from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import lottery_tickets
from jaxcomp.data.dataset import Dataset, Table
from jaxcomp.data.encoding import Scaling
from jaxcomp.data.extremes import MOST_SLIPS, bulk_of, sample_of, wild_rows


def prototype_table(dataset: Dataset, center: bool, missing: bool, target: Any) -> Table:
    """`Dataset.table`, if the rows can be learned from and scored. A few wild ones get a weight of 0.

    One such row would drag many units out of the data, or in LVQ, throw them out one after another.
    """
    table = dataset.table(center=center, missing=missing, target=target)
    for rows in (table.rows, table.validation):
        if rows is not None and not rows.complete:
            _require_a_value(rows)
    if dataset.sample_weight is not None or dataset.thinned:
        return table
    rows, encoding = table.rows, table.encoding
    parts = [(rows.x, encoding.x), *([(rows.y, encoding.y)] if encoding.y else [])]
    weight = np.ones(len(rows.x), rows.x.dtype)
    for values, scaling in parts:
        values = np.asarray(values)
        wild = wild_rows(values)
        if not wild.size or (target == "labels" and len(wild) > MOST_SLIPS):
            continue
        if target == "classification" and not np.isin(np.asarray(rows.y)[wild], np.delete(rows.y, wild)).all():
            continue  # They are a class of their own.
        weight[wild] = 0
        _warn_of(wild, values, scaling, scaling.decode(values[wild[0]]))
    if weight.all():
        return table
    weight, tickets = jax.device_put((weight, lottery_tickets(weight)))
    return table._replace(rows=dataclasses.replace(rows, weight=weight, tickets=tickets))


def weighted_for_streaming(dataset: Dataset, center: bool) -> Dataset:
    """The dataset with the weights that `prototype_table` would give its rows, which are left where they are."""
    if dataset.sample_weight is not None:
        return dataset
    scaling = dataset.shared(Dataset.thin).table(center=center, missing=True).encoding.x
    x = scaling.lazy_matrix(dataset.inputs_and_targets()[0])
    if not 0 < len(wild := wild_rows(x)) <= MOST_SLIPS:
        return dataset
    _warn_of(wild, x, scaling, x[wild[0] : wild[0] + 1][0])
    weight = np.ones(len(x))
    weight[wild] = 0
    return dataclasses.replace(dataset, sample_weight=weight)


def _warn_of(wild: np.ndarray, values: Any, scaling: Scaling, first_as_given: np.ndarray) -> None:
    """A value is named and not its row, since these rows may be a fold or another part of the caller's."""
    feature = int(bulk_of(sample_of(values)).excludes(values[wild[0] : wild[0] + 1]).argmax())
    warnings.warn(
        f"not training on {len(wild)} row{'s' * (len(wild) > 1)} with a wild value, such as "
        f"{first_as_given[feature]:.5g} in column {scaling.column_text(feature)} of {scaling.name}; "
        "in Python, sample_weight keeps every row",
        stacklevel=2,
    )


def _require_a_value(rows: Rows) -> None:
    has_value = ~np.isnan(np.fmax.reduce(np.asarray(rows.x), axis=1))
    if not (has_value if rows.weight is None else has_value * np.asarray(rows.weight)).any():
        raise ValueError("no row has both a value and a weight above 0")
