"""Martinetz and Schulten's neural gas: a neighborhood by rank, with no lattice."""

import dataclasses
from typing import Any, Self

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.distances import toward
from jaxcomp.core.lattice import MOST_UNITS
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Exponential, Scheduled
from jaxcomp.models.maps.prototypes import ORDERS, PrototypeModel, PrototypeState, moved, with_default_size

_SMALLEST_REACH = 1e-6  # Stands in for 0, where only the winner learns.


@pytree
class NeuralGas(PrototypeModel):
    """Every unit moves toward each sample, by less the more units lie nearer to it:

        w_k += rate(t) exp(-rank_k / reach(t)) (x - w_k)

    The winner has rank 0.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.repeat([[0.0], [10.0], [20.0]], 50, axis=0)
    >>> run = jc.fit(jc.NeuralGas(units=3), x)
    >>> np.sort(np.abs(run.state.weights.ravel())).round(2).tolist()
    [0.0, 10.0, 20.0]
    """

    units: int | None = param(None, "number of units", static=True, at_least=1, at_most=MOST_UNITS)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    _: dataclasses.KW_ONLY
    rate: Scheduled = param(Exponential(0.5, 0.005), "share of the way that the winner moves", at_least=0, at_most=1)
    reach: Scheduled = param(Exponential(10, 0.01), "rank at which the pull has fallen to 1/e", at_least=0)
    order: str = param("random", "draw rows at random, or cycle through them", choices=ORDERS)
    start: Any = param("samples", "first weights", choices=("samples", "random"))

    def with_defaults(self, rows: Rows) -> Self:
        return with_default_size(self, rows)

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        rate, reach = self.schedules(t)
        ranks = jnp.argsort(jnp.argsort(jnp.square(toward(x[None], state.weights)).sum(1)))
        return PrototypeState(moved(state.weights, x, rate * jnp.exp(-ranks.astype(float) / reach)))

    def schedules(self, t: ArrayLike) -> tuple[Array, Array]:
        """The rate and the reach at step `t`."""
        return self.at(self.rate, t), jnp.maximum(self.at(self.reach, t), _SMALLEST_REACH)
