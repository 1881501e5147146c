"""What needs a lattice: the U-matrix, the coordinates of rows, and trustworthiness."""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.analysis.units import place, weights_of
from jaxcomp.core.arrays import padded, precision_of, rounded_up
from jaxcomp.core.distances import Distance, distance_between
from jaxcomp.core.lattice import Lattice
from jaxcomp.data.dataset import split_pair
from jaxcomp.host.machine import require_memory
from jaxcomp.models.maps.prototypes import LatticeModel
from jaxcomp.runs.run import Run
from jaxcomp.search.paths import edge_lengths

_edge_lengths = jax.jit(edge_lengths, static_argnums=2)


def lattice_of(run: Run) -> Lattice:
    """The lattice of a trained map: its `shape`, and each unit's `indices`, `positions` and `neighbors()`."""
    weights_of(run)
    if not isinstance(run.internal_model, LatticeModel):
        raise ValueError(f"{type(run.model).__name__} has no lattice")
    return run.internal_model.lattice_of(run.internal_state)


def u_matrix(run: Run, neighbors: int = 4) -> Float[np.ndarray, "*shape"]:
    """For each unit, the mean distance from its weights to its neighbors'. Ridges part clusters.

    `neighbors` is 4, or 8 to count the diagonals of a rectangular lattice too. A hexagonal one always has 6.

    >>> import jaxcomp as jc
    >>> u_matrix(jc.fit(jc.SOM(shape=3, start=[[0], [4], [10]], steps=0), [[0], [10]])).tolist()
    [4.0, 5.0, 6.0]
    """
    if neighbors not in (4, 8):
        raise ValueError(f"neighbors must be 4 or 8, got {neighbors!r}")
    lattice, weights = lattice_of(run), weights_of(run)
    table, real = lattice.neighbors(diagonal=neighbors == 8)
    if (distance := run.internal_model.distance) == "euclidean":  # The usual case compiles nothing.
        lengths = np.stack([np.linalg.norm(weights[others] - weights, axis=1) for others in table.T], 1).astype(float)
    else:
        with precision_of(weights):
            lengths = np.asarray(_edge_lengths(weights, table, distance), float)
    return (np.where(real, lengths, 0).sum(axis=1) / np.maximum(real.sum(axis=1), 1)).reshape(lattice.shape)


def coordinates(run: Run, x: Any) -> Int[np.ndarray, "rows axes"]:
    """Where each row's winner lies on the lattice: (row, column) on two axes, from 0."""
    return lattice_of(run).indices[place(run, x).winners()]


def trustworthiness(run: Run, x: Any, k: int = 5, *, sample: int = 1_000, seed: int = 0) -> float:
    """Whether rows that are neighbors on the map are neighbors in the data: 1 at best, and 0.5 by chance.

        1 - 2 / (n k (2n - 3k - 1)) sum_i sum_j max(0, rank(i, j) - k)

    j runs over the k rows whose winners are nearest to row i's on the lattice, and rank(i, j) is j's place among
    i's neighbors in the data. Rows tie often on a lattice, so this is the mean over all ways to break those ties.
    Work grows with the square of the rows, so at most `sample` of them are drawn. A missing value is the winner's.

    >>> import jaxcomp as jc
    >>> x = np.arange(12.0)[:, None] ** 1.01
    >>> trustworthiness(jc.fit(jc.SOM(shape=12, start=x, steps=0), x), x, k=2)
    1.0
    """
    lattice, placed = lattice_of(run), place(run, split_pair(x)[0])  # A sweep hands its metrics pairs too.
    chosen = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(~placed.empty))[: max(sample, 0)])
    count, units = len(chosen), placed.units[chosen]
    if not 1 <= k < count / 2:
        raise ValueError(f"k must be at least 1 and less than half of the {count} rows, got {k}")
    require_memory(48 * count**2, f"trustworthiness on {count:,} rows")
    rows = np.where(np.isnan(placed.x[chosen]), weights_of(run)[units], placed.x[chosen])
    room = rounded_up(count, 256)
    with precision_of(rows):
        between = _between_rows(padded(rows, room), padded(units, room), lattice, run.internal_model.distance)
    in_data, on_map = (np.array(np.asarray(square)[:count, :count]) for square in between)
    np.fill_diagonal(in_data, np.inf)
    np.fill_diagonal(on_map, np.inf)

    ranks = np.empty((count, count))
    np.put_along_axis(ranks, in_data.argsort(axis=1, kind="stable"), np.arange(1, count + 1)[None], axis=1)
    reach = np.partition(on_map, k - 1, axis=1)[:, k - 1 : k]
    inside, tied = on_map < reach, on_map == reach
    chance = inside + tied * (k - inside.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return float(1 - 2 * (chance * np.maximum(ranks - k, 0)).sum() / (count * k * (2 * count - 3 * k - 1)))


@functools.partial(jax.jit, static_argnums=(2, 3))
def _between_rows(rows: Array, units: Array, lattice: Lattice, distance: Distance) -> tuple[Array, Array]:
    """Between each two rows: their distance, and the squared one of their winners on the lattice."""

    def from_row(one: tuple[Array, Array]) -> tuple[Array, Array]:
        return distance_between(one[0], rows, distance), lattice.squared_distances(one[1])[units]

    return jax.lax.map(from_row, (rows, units))
