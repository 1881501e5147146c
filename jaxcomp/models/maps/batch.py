"""Kohonen's batch map, in which each epoch moves every unit to a weighted mean of all rows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomp.core.distances import Distance, dot, split_gaps
from jaxcomp.core.model import Prepared, required, with_array_leaves
from jaxcomp.core.neighborhoods import smooth
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, fold_rows, may_have_gaps, row_weights
from jaxcomp.core.schedules import Scheduled
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.stream import Stream
from jaxcomp.host.pages import over_pages, page_rows
from jaxcomp.models.maps.kohonen import KohonenMap
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.models.maps.streaming import streamed_scores, streamed_sums
from jaxcomp.search.nearest import Nearest, winners
from jaxcomp.search.pruning import pruned_sums, pruned_two_nearest
from jaxcomp.search.ranking import best_units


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
        best = winners(state.weights, as_rows(data).x, self.distance, gaps=may_have_gaps(data))
        return self.moved(state, sums_per_winner(data, best, len(state.weights)), t)

    def moved(self, state: PrototypeState, sums: Float[Array, "units columns"], t: ArrayLike) -> PrototypeState:
        """The second half of an epoch. Rows with one winner pull alike, so their sums are all that it needs."""
        smoothed = smooth(self.layout, self.neighborhood, self.at(required(self, "radius"), t), sums)
        return PrototypeState(move_to_means(state.weights, smoothed))

    # The same epochs, driven from the host.

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        if not dataset.streams:
            return super().prepare(dataset)
        model = self.with_defaults(Rows(dataset.inputs_and_targets()[0]))
        prepared = KohonenMap.prepare(model, dataset.shared(Dataset.thin))
        return prepared._replace(stream=dataset.shared(Stream.open, prepared.encoding))

    def proceed(self, state: PrototypeState, data: Any, start: int, stop: int) -> PrototypeState | None:
        """A stream comes a part at a time. On a CPU, pages of rows share the cores."""
        streams = isinstance(data, Stream)
        if not streams and jax.default_backend() != "cpu":
            return None
        model = with_array_leaves(self)
        for t in range(start, stop):
            sums_of = functools.partial(self._sums_by_page, state)
            sums = streamed_sums(data, sums_of, state.weights.shape) if streams else sums_of(data)
            state = _compiled_moved(model, state, sums.astype(state.weights.dtype), np.int32(t))
        return jax.block_until_ready(state)

    def score(self, state: PrototypeState, data: Any, encoding: Any) -> dict[str, Any]:
        score_of = functools.partial(super().score, state, encoding=encoding)
        return streamed_scores(data, score_of) if isinstance(data, Stream) else score_of(data)

    def _sums_by_page(self, state: PrototypeState, data: Any) -> np.ndarray:
        x, _, weight = jax.tree.map(np.asarray, as_rows(data))
        weights, gaps = np.asarray(state.weights), may_have_gaps(data)
        shares = np.ones(len(x), x.dtype) if weight is None else weight / weight.max()

        if self._may_prune(data) and (sums := pruned_sums(state.weights, data.x, shares)) is not None:
            return sums
        page_sums = functools.partial(_page_sums, weights, distance=self.distance, gaps=gaps)
        return functools.reduce(np.add, over_pages(page_sums, page_rows(x), x, shares))

    def search(self, state: PrototypeState, data: Any, count: int) -> Nearest:
        found = pruned_two_nearest(state.weights, data.x) if count == 2 and self._may_prune(data) else None
        return super().search(state, data, count) if found is None else found

    def _may_prune(self, data: Any) -> bool:
        # A streamed part, a NumPy array, is gone before it could be searched again.
        return self.distance == "euclidean" and not may_have_gaps(data) and isinstance(data.x, jax.Array)


_compiled_moved = jax.jit(BatchSOM.moved)


@functools.partial(jax.jit, static_argnames=("distance", "gaps"))
def _page_sums(weights: Array, used: Array, x: Array, shares: Array, distance: Distance, gaps: bool) -> Array:
    return _summed(x, shares, best_units(weights, x, 1, distance, None, gaps, used)[0], len(weights), gaps)


def sums_per_winner(data: Any, winners: Int[Array, " rows"], units: int) -> Float[Array, "units columns"]:
    """The weighted sum of each unit's rows, then their mass: one column, or with gaps one for each feature."""
    rows, gaps = jax.tree.map(jnp.asarray, as_rows(data)), may_have_gaps(data)
    features, shares = rows.x.shape[1], row_weights(rows) / row_weights(rows).max()

    def add_page(sums: Array, page: Any) -> Array:
        return sums + _summed(page.x, page.weight, page.y, units, gaps)

    sums = jnp.zeros((units, 2 * features if gaps else features + 1), rows.x.dtype)
    return fold_rows(add_page, sums, Rows(rows.x, winners, shares), page_rows(rows.x))


def _summed(x: Array, shares: Array, owners: Array, units: int, gaps: bool) -> Array:
    x, present = split_gaps(x) if gaps else (x, jnp.ones((len(x), 1)))

    def by_scatter(terms: Array) -> Array:
        empty = jnp.zeros((units, terms.shape[1]), terms.dtype)
        return empty.at[owners].add(terms, mode="promise_in_bounds", wrap_negative_indices=False)

    def by_product(terms: Array) -> Array:
        """An accelerator's scatter adds in an order that varies from run to run."""
        return dot(jax.nn.one_hot(owners, units, dtype=terms.dtype, axis=0), terms)

    terms = (part.astype(x.dtype) * shares[:, None] for part in (x, present))
    return jnp.hstack([jax.lax.platform_dependent(part, cpu=by_scatter, default=by_product) for part in terms])


def move_to_means(weights: Float[Array, "units features"], sums: Float[Array, "units columns"]) -> Array:
    """Each unit's sum over its mass. Without enough mass to divide by safely, a unit stays where it is."""
    totals, mass = jnp.split(sums, [weights.shape[1]], axis=1)
    # Weights of NaN choose no true winners, so they must not seem to recover.
    reached = (mass > jnp.finfo(mass.dtype).tiny ** 0.5) & ~jnp.isnan(weights)
    return jnp.where(reached, totals / jnp.where(reached, mass, 1), weights)
