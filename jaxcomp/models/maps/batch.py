"""Kohonen's batch map, in which each epoch moves every unit to a weighted mean of all rows."""

from typing import Any

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomp.core.distances import split_missing
from jaxcomp.core.model import Prepared, required
from jaxcomp.core.neighborhoods import smooth
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, fold_rows, row_weights
from jaxcomp.core.schedules import Scheduled
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.stream import Stream
from jaxcomp.models.maps.kohonen import KohonenMap
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.models.maps.rows import weighted_for_streaming
from jaxcomp.search.sums import sums_by_group

_CHUNK_ROWS = 4096


@pytree
class BatchSOM(KohonenMap):
    """The batch map. It has no rate, and from a PCA start no randomness:

        w_k = sum_i h(g(k, winner_i); radius(t)) x_i / sum_i h(g(k, winner_i); radius(t))

    A unit that no row reaches stays where it is. With radius 0, an epoch is one step of k-means.

    >>> import jaxcomp as jc, numpy as np
    >>> model = jc.BatchSOM(shape=3, radius=0, epochs=1, start=[[0], [5], [10]])
    >>> jc.fit(model, np.array([[1.0], [9.0]])).state.weights.ravel().tolist()
    [1.0, 5.0, 9.0]
    """

    radius: Scheduled | None = param(None, "width of the neighborhood, in lattice steps", at_least=0)
    epochs: int = param(20, "passes over all rows", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.neighborhood == "mexican_hat":
            raise ValueError("BatchSOM: the 'mexican_hat' neighborhood can sum to less than 0, so it has no batch form")

    @property
    def duration(self) -> Any:
        return self.epochs

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Any:
        """An epoch consumes all the data."""
        return data

    def step(self, state: PrototypeState, data: Any, t: ArrayLike) -> PrototypeState:
        rows = as_rows(data)
        return self.moved(state, sums_per_winner(rows, self.nearest(state, rows).units[:, 0], len(state.weights)), t)

    def moved(self, state: PrototypeState, sums: Float[Array, "units columns"], t: ArrayLike) -> PrototypeState:
        """The second half of an epoch. Rows with one winner pull alike, so their sums are all that it needs."""
        smoothed = smooth(self.layout, self.neighborhood, self.at(required(self, "radius"), t), sums)
        return PrototypeState(move_to_means(state.weights, smoothed))

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        if not dataset.streams:
            return super().prepare(dataset)
        dataset = dataset.shared(weighted_for_streaming, self.centered)
        model = self.with_defaults(Rows(dataset.inputs_and_targets()[0]))
        prepared = KohonenMap.prepare(model, dataset.shared(Dataset.thin))
        return prepared._replace(stream=dataset.shared(Stream.open, prepared.encoding))


def sums_per_winner(rows: Rows, winners: Int[Array, " rows"], units: int) -> Float[Array, "units columns"]:
    """The weighted sum of each unit's rows, then their mass: one column, or with missing values one a feature."""
    features, shares = rows.x.shape[1], row_weights(rows) / row_weights(rows).max()

    def add_chunk(sums: Array, chunk: Rows) -> Array:
        return sums + summed(chunk.x, chunk.weight, chunk.y, units, not rows.complete)

    sums = jnp.zeros((units, features + 1 if rows.complete else 2 * features), rows.x.dtype)
    return fold_rows(add_chunk, sums, Rows(rows.x, winners, shares), _CHUNK_ROWS)


def summed(x: Array, shares: Any, owners: Array, units: int, missing: bool) -> Array:
    """`sums_per_winner` of one chunk of rows."""
    x, present = split_missing(x) if missing else (x, jnp.ones((len(x), 1)))
    parts = [part.astype(x.dtype) * shares[:, None] for part in (x, present)]
    return jnp.hstack([sums_by_group(part, owners, units) for part in parts])


def move_to_means(weights: Float[Array, "units features"], sums: Float[Array, "units columns"]) -> Array:
    """Each unit's sum over its mass. Without enough mass to divide by safely, a unit stays where it is."""
    totals, mass = jnp.split(sums, [weights.shape[1]], axis=1)
    # Weights of NaN choose no true winners, so they must not seem to recover.
    reached = (mass > jnp.finfo(mass.dtype).tiny ** 0.5) & ~jnp.isnan(weights)
    return jnp.where(reached, totals / jnp.where(reached, mass, 1), weights)
