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
    """`Dataset.table`, if the rows can be learned from and scored."""
    table = dataset.table(center=center, missing=missing, target=target)
    for rows in (table.rows, table.validation):
        if rows is not None and not rows.complete:
            _require_a_value(rows)
    if dataset.sample_weight is not None or dataset.thinned:
        return table
    return table._replace(rows=_without_wild_rows(table.rows, table.encoding.x, target))


def _without_wild_rows(rows: Rows, scaling: Scaling, target: Any) -> Rows:
    """One such row would drag many units out of the data, or in LVQ, throw them out one after another."""
    x = np.asarray(rows.x)
    wild = wild_rows(x)
    if not wild.size or (target == "labels" and len(wild) > MOST_SLIPS):
        return rows
    weight = np.ones(len(x), x.dtype)
    weight[wild] = 0
    if target == "classification" and not np.bincount(rows.y, weight).all():
        return rows  # They are a class of their own.
    # The value is named and not its row, since these rows may be a fold or another part of the caller's.
    feature = int(bulk_of(sample_of(x)).excludes(x[wild[0]]).argmax())
    column = scaling.column_text(feature)
    warnings.warn(
        f"not training on {len(wild)} row{'s' * (len(wild) > 1)} with a wild value, such as "
        f"{scaling.decode(x[wild[0]])[feature]:.5g} in column {column}; in Python, sample_weight keeps every row",
        stacklevel=2,
    )
    weight, tickets = jax.device_put((weight, lottery_tickets(weight)))
    return dataclasses.replace(rows, weight=weight, tickets=tickets)


def _require_a_value(rows: Rows) -> None:
    has_value = ~np.isnan(np.fmax.reduce(np.asarray(rows.x), axis=1))
    if not (has_value if rows.weight is None else has_value * np.asarray(rows.weight)).any():
        raise ValueError("no row has both a value and a weight above 0")
