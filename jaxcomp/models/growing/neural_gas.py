"""Martinetz and Schulten's neural gas: a neighborhood by rank, with no lattice."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.distances import dissimilarities, toward
from jaxcomp.core.lattice import MOST_UNITS
from jaxcomp.core.model import required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, may_have_gaps
from jaxcomp.core.schedules import Exponential, Scheduled
from jaxcomp.hints import barrier, put
from jaxcomp.models.growing.loop import each_sample
from jaxcomp.models.maps.online import moved
from jaxcomp.models.maps.prototypes import ORDERS, PrototypeModel, PrototypeState, with_default_size
from jaxcomp.search.winner import as_integers, first_least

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

    @property
    def unit_count(self) -> int:
        return required(self, "units")

    def with_defaults(self, rows: Rows) -> Self:
        return with_default_size(self, rows)

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        rate, reach = self.schedules(t)
        ranks = jnp.argsort(jnp.argsort(dissimilarities(x, jnp.asarray(state.weights).T, gaps=True)))
        return PrototypeState(moved(state.weights, x, rate * jnp.exp(-ranks.astype(float) / reach)))

    def schedules(self, t: ArrayLike) -> tuple[Array, Array]:
        """The rate and the reach at step `t`."""
        return self.at(self.rate, t), jnp.maximum(self.at(self.reach, t), _SMALLEST_REACH)

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Array, stop: Array) -> PrototypeState:
        gaps = may_have_gaps(data)

        def values(steps: Array) -> tuple[Array, ...]:
            rate, reach = self.schedules(steps)
            # Beyond this rank, a pull is less than one rounding of the winner's.
            felt = jnp.minimum(1 - reach * jnp.log(jnp.finfo(reach.dtype).eps), len(state.weights))
            return rate, jnp.exp(-1 / reach), felt.astype(jnp.int32)

        def update(columns: Array, x: Array, values: tuple[Array, ...]) -> Array:
            pulls = _pulls_by_rank(dissimilarities(x, columns, gaps=gaps), *values)
            return columns + pulls[None] * toward(x[:, None], columns, gaps)

        rows = as_rows(data)
        return PrototypeState(
            each_sample(update, state.weights.T, rows.x, self.chooser(key, rows), values, start, stop).T
        )


def _pulls_by_rank(distances: Float[Array, " units"], rate: Array, fall: Array, felt: Array) -> Float[Array, " units"]:
    """`rate fall^rank` for the `felt` nearest units. Picking them one by one is linear in the units; a sort is not."""

    def pick(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        keys, pulls, pull = carry
        unit = barrier(first_least(keys))
        return put(keys, unit, jnp.iinfo(keys.dtype).max), put(pulls, unit, pull), pull * fall

    return jax.lax.fori_loop(jnp.int32(0), felt, pick, (as_integers(distances), jnp.zeros_like(distances), rate))[1]
