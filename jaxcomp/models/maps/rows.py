"""The training rows of a prototype model, without those that it must not learn from."""

import dataclasses
import warnings
from typing import Any

import jax
import numpy as np

from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import lottery_tickets
from jaxcomp.data.dataset import Dataset, Table
from jaxcomp.data.extremes import wild_rows
from jaxcomp.data.names import listing

_MOST_SLIPS = 10  # More wild rows may be a rare population, which a map has to find.


def prototype_table(dataset: Dataset, center: bool, missing: bool, target: Any) -> Table:
    """`Dataset.table`, if the rows can be learned from and scored."""
    table = dataset.table(center=center, missing=missing, target=target)
    for rows in (table.rows, table.validation):
        if rows is not None and not rows.complete:
            _require_a_value(rows)
    if dataset.sample_weight is not None or dataset.thinned:
        return table
    return table._replace(rows=_without_wild_rows(table.rows, target))


def _without_wild_rows(rows: Rows, target: Any) -> Rows:
    """One such row would drag many units out of the data, or in LVQ, throw them out one after another."""
    wild = wild_rows(np.asarray(rows.x))
    weight = np.ones(len(rows.x), rows.x.dtype) if wild.size else None
    if weight is None or (target == "labels" and len(wild) > _MOST_SLIPS):
        return rows
    weight[wild] = 0
    if target == "classification" and not np.bincount(rows.y, weight).all():
        return rows  # They are a class of their own.
    warnings.warn(
        f"not training on row {listing(wild)} (counting from 0), with a value far beyond the rest of its column; "
        "correct it, or pass sample_weight to keep every row",
        stacklevel=2,
    )
    weight, tickets = jax.device_put((weight, lottery_tickets(weight)))
    return dataclasses.replace(rows, weight=weight, tickets=tickets)


def _require_a_value(rows: Rows) -> None:
    has_value = ~np.isnan(np.fmax.reduce(np.asarray(rows.x), axis=1))
    if not (has_value if rows.weight is None else has_value * np.asarray(rows.weight)).any():
        raise ValueError("no row has both a value and a weight above 0")
