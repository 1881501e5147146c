"""The training rows of a prototype model: checked for their digits, and marked if they have no gaps."""

from typing import Any

import numpy as np

from jaxcomp.core.rows import CompleteRows, Rows
from jaxcomp.data.dataset import Dataset, Table
from jaxcomp.search.nearest import has_nan


def prototype_table(dataset: Dataset, center: bool, gaps: bool, target: Any) -> Table:
    """`Dataset.table`, with `CompleteRows` wherever that is true."""
    rows, encoding, validation = dataset.table(center=center, gaps=gaps, target=target)
    if not center:
        _require_digits(dataset, np.asarray(rows.x))
    return Table(marked(rows), encoding, None if validation is None else marked(validation))


def marked(rows: Rows) -> Rows:
    """As `CompleteRows`, if they are."""
    return rows if has_nan(np.asarray(rows.x)) else CompleteRows(*rows)


def _require_digits(dataset: Dataset, x: np.ndarray) -> None:
    """Refuse rows whose differences would drown in their distance from the origin."""

    def reach(values: np.ndarray) -> float:
        return max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None))

    spread = reach(np.fmax.reduce(x) - np.fmin.reduce(x))
    if spread < np.finfo(x.dtype).eps ** 0.5 * reach(x) and reach(np.asarray(dataset.table(gaps=True).rows.x)) > 0:
        raise ValueError(
            f"the data lies {reach(x):.0e} from the origin and varies too little for {x.dtype} to tell its rows apart; "
            "this model does not center it, so subtract its mean first"
        )
