"""How well units fit the rows, from one search for each row's best units."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.core.distances import Distance, split_missing
from jaxcomp.core.elements import get
from jaxcomp.core.model import Metrics
from jaxcomp.core.rows import Rows, in_chunks, row_weights, weighted_mean
from jaxcomp.search.nearest import Nearest
from jaxcomp.search.paths import Neighbors, Pairs, edge_lengths, total_path_length
from jaxcomp.search.sums import sums_by_group

_LEVELS = np.linspace(0, 1, 1001)
_CHUNK_VALUES = 2**17


class Matches(NamedTuple):
    """Rows in internal units, with their best units and the distances to those, the winner first."""

    rows: Rows
    units: Int[Array, "rows ranked"]
    distances: Float[Array, "rows ranked"]
    weights: Float[Array, " rows"]
    """The sample weights, and 0 for a row with no value at all."""

    @staticmethod
    def of(rows: Rows, found: Nearest) -> "Matches":
        weights = row_weights(rows)
        return Matches(rows, *found, weights if rows.complete else jnp.where(jnp.isnan(rows.x).all(1), 0, weights))

    def mean(self, values: Array) -> Array:
        return weighted_mean(values, self.weights)

    def tally(self, cells: Int[Array, " rows"], size: int) -> Array:
        """The total weight of the rows in each cell, as integers if they have no sample weights."""
        counted = self.weights.astype(jnp.int32) if self.rows.weight is None else self.weights
        return sums_by_group(counted[:, None], cells, size)[:, 0]


def usage_scores(matches: Matches, units: int, live: Array | None) -> Metrics:
    """Quantization error, dead units and purity, with each unit's hits and each row's distance to its winner."""
    rows, winners = matches.rows, matches.units[:, 0]
    hits = matches.tally(winners, units)
    scores = {
        "quantization_error": matches.mean(matches.distances[:, 0]),
        "dead_units": jnp.count_nonzero(hits == 0 if live is None else (hits == 0) & live),
        "hits": hits,
        "distances": matches.distances[:, 0],
    }
    scores |= {name: array for name, array in (("live", live), ("sample_weight", rows.weight)) if array is not None}
    if rows.classes is None or rows.y is None:
        return scores
    columns = rows.classes + 1  # The last takes the rows that have no label.
    class_hits = matches.tally(winners * columns + rows.y, units * columns).reshape(units, columns)[:, :-1]
    return scores | {"purity": purity(class_hits.astype(float)), "class_hits": class_hits}


def purity(class_hits: Float[Any, "units classes"]) -> Any:
    """The share of the labelled rows that have their winner's commonest class, or NaN if no row has a label."""
    with np.errstate(invalid="ignore"):
        return class_hits.max(1).sum() / class_hits.sum()


def lattice_scores(matches: Matches, weights: Array, neighbors: Neighbors, distance: Distance) -> Metrics:
    """Topographic error, and Kaski and Lagus's combined error.

    The first is the share of rows whose two best units are not neighbors. The second adds to each row's distance from
    its winner the length of the shortest path along the lattice to its second best unit.
    """
    neighbors, shares = jnp.asarray(neighbors), matches.weights / matches.weights.max()
    pairs = Pairs.of(neighbors, *matches.units.T)
    path = total_path_length(edge_lengths(weights, neighbors, distance), neighbors, pairs, shares) / shares.sum()
    return {
        "topographic_error": matches.mean(pairs.apart),
        "combined_error": matches.mean(matches.distances[:, 0]) + path,
    }


def distortion(matches: Matches, weights: Any, smoothed: Callable[[Array], Array]) -> Array:
    """The mean over rows of `sum_k h(k, winner) |x - w_k|^2`, where `smoothed(v)[j] = sum_k h(k, j) v[k]`.

    With `r = x - w_winner` and `d_k = w_winner - w_k`, a row's sum is `|r|^2 sum h + 2 r . sum h d + sum h |d|^2`.
    Those three sums belong to the winner, so no row has to meet every unit.
    """
    near_zero = weights - weights[:1]
    sums = smoothed(jnp.hstack([jnp.ones_like(weights[:, :1]), near_zero, near_zero**2]))
    mass, (first, second) = sums[:, :1], jnp.split(sums[:, 1:], 2, axis=1)
    drift, spread = mass * near_zero - first, mass * near_zero**2 - 2 * near_zero * first + second

    def row_sums(x: Array, winners: Array) -> Array:
        x, present = (x, None) if matches.rows.complete else split_missing(x)
        residuals = x - get(weights, winners)
        terms = residuals * (get(mass, winners) * residuals + 2 * get(drift, winners)) + get(spread, winners)
        return terms.sum(1) if present is None else x.shape[1] * weighted_mean(terms, present)

    return matches.mean(in_chunks(row_sums, _CHUNK_VALUES // weights.shape[1], matches.rows.x, matches.units[:, 0]))


def kept_scores(measured: Metrics) -> Metrics:
    """On the host: only the hits of live units, in 64 bits, and quantiles in place of every row's distance."""
    scores = dict(measured)
    live, weight = scores.pop("live", slice(None)), scores.pop("sample_weight", None)
    for name in {"hits", "class_hits"} & set(scores):
        scores[name] = scores[name][live].astype(np.float64 if scores[name].dtype.kind == "f" else np.int64)
    if "distances" in scores:
        scores["distance_quantiles"] = quantiles_of(scores.pop("distances"), weight)
    return scores


def quantiles_of(distances: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """At each of `_LEVELS`, the least distance that at least that share of the rows does not exceed."""
    counted = ~np.isnan(distances) & (True if weight is None else weight > 0)
    if not counted.any():
        return np.full(len(_LEVELS), np.nan)
    if weight is None:
        ordered = np.sort(distances[counted])
        return ordered[np.maximum(np.ceil(_LEVELS * len(ordered)).astype(int) - 1, 0)]
    order = np.flatnonzero(counted)[np.argsort(distances[counted])]
    running = np.cumsum(weight[order], dtype=np.float64)
    return distances[order[np.searchsorted(running, _LEVELS * running[-1])]]
