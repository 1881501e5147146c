"""How well units fit the rows, from one search for each row's best units."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.core.distances import Distance
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.neighborhoods import Neighborhood, smooth
from jaxcomp.core.rows import Rows
from jaxcomp.data.encoding import chunk_slices
from jaxcomp.models.maps.paths import path_lengths
from jaxcomp.search.nearest import Nearest

_LEVELS = np.linspace(0, 1, 1001)


class Matches(NamedTuple):
    """Rows on the host, with their best units. Rows of weight 0 and rows with no value at all have no share.

    Attributes:
        rows: In internal units.
        units, distances: (rows, ranked): the winner first.
        shares: Each row's part in a mean; they sum to 1.
        gaps: Whether the rows may hold NaN.
    """

    rows: Rows
    units: Int[np.ndarray, "rows ranked"]
    distances: Float[np.ndarray, "rows ranked"]
    shares: Float[np.ndarray, " rows"]
    gaps: bool

    @staticmethod
    def of(rows: Rows, found: Nearest, gaps: bool) -> "Matches":
        weight = np.ones(len(rows.x)) if rows.weight is None else np.asarray(rows.weight, np.float64)
        if gaps:
            empty = np.isnan(np.fmax.reduce(rows.x, axis=1))
            weight, found = weight * ~empty, found._replace(distances=np.where(empty[:, None], 0, found.distances))
        if not weight.any():
            raise ValueError("no row has both a value and a weight above 0")
        return Matches(rows, *found, weight / weight.sum(), gaps)

    def mean(self, values: np.ndarray) -> float:
        return float((self.shares * values).sum())


def usage_scores(matches: Matches, units: int, classes: np.ndarray | None) -> dict[str, Any]:
    """Quantization error, dead units and purity, with the hits and quantiles that describe the training rows."""
    counted = slice(None) if matches.shares.all() else matches.shares > 0
    winners, distances = matches.units[counted, 0], matches.distances[counted, 0]
    weight = None if matches.rows.weight is None else np.asarray(matches.rows.weight, np.float64)[counted]
    hits = np.bincount(winners, weight, units)
    scores = {
        "quantization_error": matches.mean(matches.distances[:, 0]),
        "dead_units": int(np.count_nonzero(hits == 0)),
        "hits": hits,
        "distance_quantiles": quantiles_of(distances, weight),
    }
    if classes is None or matches.rows.y is None:
        return scores
    # The last column takes the rows that have no label.
    cells = winners.astype(np.int64) * (len(classes) + 1) + matches.rows.y[counted]
    class_hits = np.bincount(cells, weight, units * (len(classes) + 1)).reshape(units, -1)[:, :-1]
    return scores | {"purity": purity(class_hits), "class_hits": class_hits}


def purity(class_hits: Float[np.ndarray, "units classes"]) -> float:
    """The share of the labelled rows that have their winner's commonest class."""
    return class_hits.max(1).sum() / class_hits.sum() if class_hits.any() else np.nan


def lattice_scores(
    matches: Matches, weights: np.ndarray, lattice: Lattice, diagonal: bool, distance: Distance
) -> dict[str, float]:
    """Topographic error, and Kaski and Lagus's combined error."""
    first, second = matches.units.T
    lengths, apart = path_lengths(lattice, diagonal, weights, distance, first, second)
    return {"topographic_error": matches.mean(apart), "combined_error": matches.mean(matches.distances[:, 0] + lengths)}


def distortion(
    matches: Matches,
    weights: np.ndarray,
    lattice: Lattice,
    neighborhood: Neighborhood,
    radius: float,
    euclidean: bool,
    room: Lattice | None = None,
) -> float:
    """The mean over rows of `sum_k h(k, winner) |x - w_k|^2`.

    With `r = x - w_winner` and `d_k = w_winner - w_k`, a row's sum is `|r|^2 sum h + 2 r . sum h d + sum h |d|^2`,
    and those three sums belong to the winner, so no row meets every unit. They are compiled for `room`, a lattice
    that holds this one in its first corner.
    """
    room = room or lattice
    places = np.ravel_multi_index(tuple(lattice.indices.T), room.shape)
    in_room = np.zeros((room.units, 1 + weights.shape[1]), weights.dtype)
    in_room[places, 0], in_room[places, 1:] = 1, weights - weights[0]
    moments = _moments_around(in_room, room, neighborhood, radius)
    mass, drift, spread = (np.asarray(moment).take(places, 0) for moment in moments)
    x, winners = matches.rows.x, matches.units[:, 0]
    totals = np.empty(len(x))
    constants = np.einsum("uf->u", spread - 2 * weights * drift)
    for chunk in chunk_slices(x):
        units = winners[chunk]
        if matches.gaps or not euclidean:
            residuals = x[chunk] - weights.take(units, 0)
            terms = residuals * (mass[units, None] * residuals + 2 * drift.take(units, 0)) + spread.take(units, 0)
            present = terms == terms
            terms[~present] = 0
            totals[chunk] = np.einsum("rf->r", terms) * x.shape[1] / np.maximum(np.count_nonzero(present, axis=1), 1)
        else:
            # The search has found |r| already.
            crosses = np.einsum("rf,rf->r", x[chunk], drift.take(units, 0))
            totals[chunk] = mass.take(units) * matches.distances[chunk, 0] ** 2 + 2 * crosses + constants.take(units)
    return matches.mean(totals)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _moments_around(units: Array, lattice: Lattice, neighborhood: Neighborhood, radius: Array) -> tuple[Array, ...]:
    """Each row of `units` is 1 and a unit's weights, or all 0 for an empty place."""
    weights = units[:, 1:]
    sums = smooth(lattice, neighborhood, radius, jnp.hstack([units, weights**2]))
    mass, (first, second) = sums[:, :1], jnp.split(sums[:, 1:], 2, axis=1)
    return mass[:, 0], mass * weights - first, mass * weights**2 - 2 * weights * first + second


def quantiles_of(distances: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    """At each of `_LEVELS`, the least distance that at least that share of the rows does not exceed."""
    if weight is None:
        ordered, running = np.sort(distances), np.arange(1.0, len(distances) + 1)
    else:
        order = np.argsort(distances)
        ordered, running = distances[order], np.cumsum(weight[order])
    return ordered[np.searchsorted(running, _LEVELS * running[-1])]
