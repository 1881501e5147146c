"""The units of any prototype model, and the rows that they win."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcomp.core.arrays import precision_of
from jaxcomp.core.rows import Rows
from jaxcomp.fast import accelerated
from jaxcomp.models.maps.prototypes import PrototypeModel
from jaxcomp.runs.run import Run
from jaxcomp.search.nearest import nearest_in_pages


class Placed(NamedTuple):
    """Rows in internal units, with their winners. A row with no value at all is `empty`, at distance NaN."""

    x: Float[np.ndarray, "rows features"]
    units: Int[np.ndarray, " rows"]
    distances: Float[np.ndarray, " rows"]
    empty: Bool[np.ndarray, " rows"]

    def winners(self) -> Int[np.ndarray, " rows"]:
        """The units, for answers that have no way to say "none"."""
        if self.empty.any():
            raise ValueError(f"row {self.empty.argmax()} has no value at all, so no unit wins it")
        return self.units


def hits(run: Run, x: Any = None) -> Float[np.ndarray, " units"]:
    """How many rows of `x` each unit wins; by default, of the training rows, with their sample weights.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=3, start=[[0], [4], [10]], steps=0), [[0], [1], [9]])
    >>> hits(run).tolist(), hits(run, [[5]]).tolist()
    ([2, 0, 1], [0, 1, 0])
    """
    if x is None:
        return measured(run, "hits")
    placed = place(run, x)
    return np.bincount(placed.units[~placed.empty], minlength=len(weights_of(run)))


def place(run: Run, x: Any) -> Placed:
    """Encode the caller's rows and find their winners."""
    with precision_of(weights_of(run)):
        rows = run.encoding.x.encode(x)
        units, distances = map(np.asarray, accelerated(run.internal_model).nearest(run.internal_state, Rows(rows)))
    empty = np.isnan(rows[:, 0])
    empty[empty] = np.isnan(rows[empty]).all(axis=1)
    return Placed(rows, units[:, 0], np.where(empty, np.nan, distances[:, 0].astype(np.float64)), empty)


def nearest_among(run: Run, placed: Placed, allowed: Bool[np.ndarray, " units"]) -> Int[np.ndarray, " rows"]:
    """Each row's nearest allowed unit. Only rows whose winner is not allowed are searched again."""
    units, again = placed.units.copy(), ~allowed[placed.units]
    if again.any():
        distance = run.internal_model.distance
        with precision_of(weights_of(run)):
            units[again] = nearest_in_pages(weights_of(run), placed.x[again], 1, distance, allowed).units[:, 0]
    return units


def weights_of(run: Run) -> Float[np.ndarray, "units features"]:
    """The weights in internal units, once it is known that the run has usable ones."""
    if not isinstance(run, Run):
        raise ValueError(f"expected a Run, such as fit or a sweep's best() gives, got {type(run).__name__}")
    if not isinstance(run.internal_model, PrototypeModel):
        raise ValueError(f"{type(run.model).__name__} has no units that compete for rows, as a map or a gas has")
    if run.status == "diverged":
        raise ValueError("this run diverged, so there is nothing to read; try a lower rate")
    return run.internal_state.weights


def unit_masses(run: Run) -> Float[np.ndarray, " units"]:
    """Each unit's hits, or 1 on a map that has seen no rows."""
    return np.asarray(run.details.get("hits", np.ones(len(weights_of(run)))), np.float64)


def measured(run: Run, name: str) -> np.ndarray:
    """A copy of an array that was measured on the training rows."""
    weights_of(run)
    if name not in run.details:
        raise ValueError("this map has seen no rows; give it some with fit(dataclasses.replace(run.model, steps=0), x)")
    return np.array(run.details[name])
