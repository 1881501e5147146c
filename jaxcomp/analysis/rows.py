"""What a trained model says about each row: how well it fits, what it is missing, and where it belongs."""

__lazy_modules__ = ["pandas"]

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxcomp.analysis import clustering
from jaxcomp.analysis.labels import class_votes, classes_of, has_labels, unit_labels
from jaxcomp.analysis.maps import lattice_of
from jaxcomp.analysis.units import measured, place, unit_masses
from jaxcomp.data.columns import as_pandas, is_frame
from jaxcomp.data.names import match_columns
from jaxcomp.models.maps.prototypes import LatticeModel
from jaxcomp.runs.run import Run


def distances(run: Run, x: Any) -> Float[np.ndarray, " rows"]:
    """Each row's distance to its winner; NaN for a row with no value. Their mean is the quantization error."""
    return place(run, x).distances


def outlier_scores(run: Run, x: Any) -> Float[np.ndarray, " rows"]:
    """The percentage of training rows that lie no farther from their winners than each row of `x`, to 0.1.

    100 is as far as the farthest training row, or beyond it; `distances` tells those apart.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=1, start=[[0]], steps=0), [[1], [2], [3], [4]])
    >>> outlier_scores(run, [[0.5], [2.5], [9]]).tolist()
    [0.0, 50.0, 100.0]
    """
    return _percentiles(run, distances(run, x))


def impute(run: Run, x: Any) -> Any:
    """A copy of `x` in which each missing value is that of the row's winner, found by the features present.

    A data frame comes back as a pandas one, and an empty cell of a text column gets the winner's strongest
    category. A row with no value at all gets the mean of the units, weighted by their hits.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=2, start=[[0, 0], [5, 5]], steps=0), [[0, 0], [5, 5]])
    >>> impute(run, [[4, np.nan]]).tolist()
    [[4.0, 5.0]]
    """
    x = as_pandas(x)
    placed, scaling = place(run, x), run.encoding.x
    guesses = run.state.weights[placed.units]
    if run.internal_model.distance in ("cosine", "dot"):  # Then a unit has a direction, and the row its own length.
        seen = np.where(np.isnan(placed.x), 0, run.internal_state.weights[placed.units])
        lengths = np.square(seen).sum(axis=1)
        guesses *= np.divide(np.nansum(seen * placed.x, 1), lengths, np.ones(len(seen)), where=lengths > 0)[:, None]
    guesses[placed.empty] = np.average(run.state.weights, axis=0, weights=unit_masses(run))
    if not is_frame(x):
        matrix = scaling.matrix(x)
        return np.where(np.isnan(matrix), guesses, matrix).reshape(np.shape(x))

    filled, categories, first = x.copy(), dict(scaling.categories), 0
    names = list(x.columns) if scaling.columns is None else match_columns(scaling.columns, list(x.columns))
    for name, found in zip(scaling.columns or names, names, strict=True):
        values = np.array(categories.get(name, ()), object)
        guess = values[guesses[:, first : first + len(values)].argmax(axis=1)] if len(values) else guesses[:, first]
        if x[found].isna().any():
            filled[found] = x[found].astype(guess.dtype).where(x[found].notna(), guess).infer_objects()
        first += max(len(values), 1)
    return filled


def describe(run: Run, x: Any, clusters: Any = None) -> pd.DataFrame:
    """A row for each row of `x`: `unit`, lattice coordinates, `cluster`, labels, `distance` and its `percentile`.

    `label` is the winner's, and is missing if the winner has none. `nearest_label` is that of `classify`.
    Columns that the run cannot fill are absent, and a row with no value is all NaN. The coordinates are `row` and
    `column` on two axes, and otherwise `axis_0` and so on. `clusters` is their number, or each unit's cluster.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.SOM(shape=(1, 2), start=[[0], [9]], steps=0), [[1], [7]], labels=["a", "b"])
    >>> describe(run, [[8]])
       unit  row  column  cluster label nearest_label  distance  percentile
    0     1    0       1        1     b             b       1.0        50.0
    """
    placed = place(run, x)
    table = _unit_table(run, clusters).iloc[placed.units].reset_index(drop=True).astype("Int64")
    if has_labels(run):
        nearest_labels = pd.Series(pd.array(classes_of(run, placed)))
        table["label"] = nearest_labels.where(class_votes(run).any(axis=1)[placed.units])
        table["nearest_label"] = nearest_labels
    table["distance"] = placed.distances
    if "distance_quantiles" in run.details:
        table["percentile"] = _percentiles(run, placed.distances)
    table.loc[placed.empty] = None
    return table.set_axis(x.index) if is_frame(x) else table


def describe_units(run: Run, clusters: Any = None) -> pd.DataFrame:
    """A row for each unit: `unit`, lattice coordinates, `cluster`, `hits`, `label`, and its weights by feature."""
    table = _unit_table(run, clusters)
    if "hits" in run.details:
        table["hits"] = measured(run, "hits")
    if has_labels(run):
        table["label"] = unit_labels(run)
    names = [f"weight {name}" if name in table else name for name in run.encoding.x.features]
    return table.join(pd.DataFrame(run.state.weights, columns=names))


def _unit_table(run: Run, clusters: Any) -> pd.DataFrame:
    groups = clustering.as_clusters(run, clusters)
    columns = {"unit": np.arange(len(groups))}
    if isinstance(run.internal_model, LatticeModel):
        indices = lattice_of(run).indices.T
        names = ["row", "column"] if len(indices) == 2 else [f"axis_{axis}" for axis in range(len(indices))]
        columns |= zip(names, indices, strict=True)
    return pd.DataFrame(columns | {"cluster": groups})


def _percentiles(run: Run, distances: np.ndarray) -> np.ndarray:
    quantiles = measured(run, "distance_quantiles")
    levels = np.maximum(np.searchsorted(quantiles, distances, side="right") - 1, 0)
    return np.where(np.isnan(distances), np.nan, 100 * levels / (len(quantiles) - 1))
