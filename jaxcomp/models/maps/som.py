"""Kohonen's self-organizing map, trained one sample at a time."""

import dataclasses
from typing import Self

from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.model import required
from jaxcomp.core.neighborhoods import pull
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Exponential, Scheduled
from jaxcomp.models.maps.kohonen import KohonenMap
from jaxcomp.models.maps.prototypes import ORDERS, PrototypeState, default_steps, moved
from jaxcomp.search.winner import winner


@pytree
class SOM(KohonenMap):
    """The online map. Each sample pulls its winner, and less strongly the units near it on the lattice:

        w_k += rate(t) h(g(k, winner); radius(t)) (x - w_k)

    where g is the distance on the lattice and h the neighborhood.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.random.default_rng(0).random((500, 2))
    >>> run = jc.fit(jc.SOM(shape=(5, 5)), x)
    >>> run.metrics["topographic_error"] < 0.05, run.predict(x).shape
    (True, (500,))
    """

    rate: Scheduled = param(Exponential(0.5, 0.01), "share of the way that the winner moves", at_least=0)
    radius: Scheduled | None = param(None, "width of the neighborhood, in lattice steps", at_least=0)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    order: str = param("random", "draw rows at random, or cycle through them", choices=ORDERS)

    def with_defaults(self, rows: Rows) -> Self:
        model = super().with_defaults(rows)
        return dataclasses.replace(model, steps=default_steps(model.unit_count)) if self.steps is None else model

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        best = winner(state.weights, x, self.distance)
        return PrototypeState(moved(state.weights, x, self.pulls(best, *self.schedules(t))))

    def pulls(self, winner: Array, rate: Array, radius: Array) -> Float[Array, " units"]:
        """The share of the way that each unit moves."""
        return rate * pull(self.neighborhood, self.layout.squared_distances(winner), radius)

    def schedules(self, t: ArrayLike) -> tuple[Array, Array]:
        """The rate and the radius at step `t`."""
        return self.at(self.rate, t), self.at(required(self, "radius"), t)
