"""Competitive learning with no lattice: the winner takes all."""

from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.distances import DISTANCES, Distance, compiled_distance, distance_between, unit_length
from jaxcomp.core.lattice import MOST_UNITS
from jaxcomp.core.model import required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, may_have_gaps
from jaxcomp.core.schedules import Exponential, Scheduled, evaluate, progress_at
from jaxcomp.hints import get
from jaxcomp.host.pages import map_rows
from jaxcomp.models.maps.online import block_steps, learn_online, moved
from jaxcomp.models.maps.prototypes import PrototypeModel, PrototypeState, with_default_size
from jaxcomp.search.nearest import Nearest, has_nan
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

    @property
    def unit_count(self) -> int:
        return required(self, "units")

    def with_defaults(self, rows: Rows) -> Self:
        if self.normalize and has_nan(np.asarray(rows.x)):
            raise ValueError("Competitive: normalize needs rows without missing values, since they have no length")
        return with_default_size(self, rows)

    def init(self, key: PRNGKeyArray, data: Any) -> PrototypeState:
        return PrototypeState(self._constrained(self.starting_weights(key, data, self.unit_count)))

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        weights, x = jnp.asarray(state.weights), self._constrained(x)
        best = winner(weights, x, self.distance)
        learns = jnp.arange(len(weights), dtype=best.dtype) == best
        if self.radius is not None:
            between = "euclidean" if self.normalize or self.distance == "dot" else self.distance
            # Units that move together close up faster than any radius falls, so only its end can part them.
            progress = progress_at(t, self.duration) / self.radius_share
            radius = jnp.where(progress < 1, evaluate(self.radius, jnp.minimum(progress, 1)), 0)
            learns |= (distance_between(weights[best], weights, between) <= radius) & (radius > 0)
        return PrototypeState(self._constrained(moved(weights, x, jnp.where(learns, self.at(self.rate, t), 0))))

    def block(self, data: Any) -> int:
        return block_steps(as_rows(data).x.shape[1])

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Array, stop: Array) -> PrototypeState:
        rows = as_rows(data)
        x, choose = jnp.asarray(rows.x), self.chooser(key, rows)
        if self.normalize or self.radius is not None:
            return jax.lax.fori_loop(start, stop, lambda t, state: self.step(state, get(x, choose(t)), t), state)

        def draw(steps: Array) -> tuple[Array, Array]:
            return get(x, choose(steps)), self.at(self.rate, steps)

        gaps = may_have_gaps(data)
        return PrototypeState(
            learn_online(state.weights, draw, lambda _, rate: rate, start, stop, self.distance, gaps)[0]
        )

    def nearest(self, state: PrototypeState, x: Any, count: int = 1, gaps: bool | None = None) -> Nearest:
        """An activation is no distance, so with `"dot"` the Euclidean one to each chosen unit is reported."""
        found = super().nearest(state, x, count, gaps)
        if self.distance != "dot":
            return found
        weights = np.asarray(state.weights)
        distances = map_rows(lambda x, units: compiled_distance(x[:, None], weights[units]), weights, x, found.units)
        return found._replace(distances=distances)

    def _constrained(self, vectors: Array) -> Array:
        return unit_length(vectors) if self.normalize else vectors
