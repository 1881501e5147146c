"""Competitive learning with no lattice: the winner takes all."""

from typing import Any, Self

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.distances import DISTANCES, Distance, distance_between, unit_length
from jaxcomp.core.lattice import MOST_UNITS
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Exponential, Scheduled, evaluate, progress_at
from jaxcomp.models.maps.prototypes import PrototypeModel, PrototypeState, moved, with_default_size
from jaxcomp.search.winner import winner


@pytree
class Competitive(PrototypeModel):
    """The winner moves toward each sample: `w += rate(t) (x - w)`. This is online k-means.

    With `distance="dot"` the most activated unit wins, not the nearest. With a `radius`, every unit whose weights lie
    within it of the winner's moves too, during the first `radius_share` of the run. With `normalize`, samples and
    weights are kept at unit length, where the nearest unit is the most activated one, and distances are `1 - cos`.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.repeat([[0.0], [10.0]], 50, axis=0)
    >>> run = jc.fit(jc.Competitive(units=2, start=[[4], [6]]), x)
    >>> np.abs(run.state.weights).round(3).ravel().tolist()
    [0.0, 10.0]
    """

    units: int | None = param(None, "number of units", static=True, at_least=1, at_most=MOST_UNITS)
    rate: Scheduled = param(Exponential(0.5, 0.005), "share of the way that the winner moves", at_least=0)
    radius: Scheduled | None = param(None, "units this near to the winner's weights move too", at_least=0)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    distance: Distance = param("euclidean", "between a sample and a unit", choices=(*DISTANCES, "dot"))
    normalize: bool = param(False, "keep samples and weights at unit length")
    start: Any = param("samples", "first weights", choices=("samples", "random"))
    radius_share: float = param(0.2, "share of the run over which the radius falls", above=0, at_most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.normalize:
            if self.distance not in ("euclidean", "dot", "cosine"):
                raise ValueError(f"Competitive: normalize compares angles, so distance cannot be {self.distance!r}")
            object.__setattr__(self, "distance", "cosine")

    def with_defaults(self, rows: Rows) -> Self:
        if self.normalize and not rows.complete:
            raise ValueError("Competitive: normalize needs rows without missing values, since they have no length")
        return with_default_size(self, rows)

    def init(self, key: PRNGKeyArray, data: Any) -> PrototypeState:
        return PrototypeState(self._constrained(self.starting_weights(key, data)))

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        weights, x = jnp.asarray(state.weights), self._constrained(x)
        best = winner(weights, x, self.distance)
        learns = jnp.arange(len(weights), dtype=best.dtype) == best
        if self.radius is not None:
            between = "euclidean" if self.normalize or self.distance == "dot" else self.distance
            # Units that move together close up faster than any radius falls, so only its end can part them.
            progress = progress_at(t, self.duration) / self.radius_share
            radius = jnp.where(progress < 1, evaluate(self.radius, jnp.minimum(progress, 1), t), 0)
            learns |= (distance_between(weights[best], weights, between) <= radius) & (radius > 0)
        return PrototypeState(self._constrained(moved(weights, x, jnp.where(learns, self.at(self.rate, t), 0))))

    def _constrained(self, vectors: Array) -> Array:
        return unit_length(vectors) if self.normalize else vectors
