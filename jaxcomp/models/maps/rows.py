"""The training rows of a prototype model, checked for what float32 can tell apart."""

from typing import Any

import numpy as np

from jaxcomp.core.rows import Rows
from jaxcomp.data.dataset import Dataset, Table


def prototype_table(dataset: Dataset, center: bool, missing: bool, target: Any) -> Table:
    """`Dataset.table`, if the rows can be learned from and scored."""
    table = dataset.table(center=center, missing=missing, target=target)
    if not center:
        _require_digits(dataset, np.asarray(table.rows.x))
    for rows in (table.rows, table.validation):
        if rows is not None and not rows.complete:
            _require_a_value(rows)
    return table


def _require_a_value(rows: Rows) -> None:
    has_value = ~np.isnan(np.fmax.reduce(np.asarray(rows.x), axis=1))
    if not (has_value if rows.weight is None else has_value * np.asarray(rows.weight)).any():
        raise ValueError("no row has both a value and a weight above 0")


def _require_digits(dataset: Dataset, x: np.ndarray) -> None:
    """Refuse rows whose differences would drown in their distance from the origin."""

    def reach(values: np.ndarray) -> float:
        return max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None))

    spread = reach(np.fmax.reduce(x) - np.fmin.reduce(x))
    if spread < np.finfo(x.dtype).eps ** 0.5 * reach(x) and reach(np.asarray(dataset.table(missing=True).rows.x)) > 0:
        raise ValueError(
            f"the data lies {reach(x):.0e} from the origin and varies too little for {x.dtype} to tell its rows apart; "
            "this model does not center it, so subtract its mean first"
        )
