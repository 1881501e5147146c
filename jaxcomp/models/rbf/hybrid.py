"""Centers by competitive learning, widths from their neighbors, and weights by least squares or LMS."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import namespace
from jaxcomp.core.model import MOST_STEPS, required
from jaxcomp.core.pytree import is_array, param, pytree
from jaxcomp.core.rows import Rows, as_rows
from jaxcomp.core.schedules import Linear, Scheduled
from jaxcomp.models.maps.batch import move_to_means, sums_per_winner
from jaxcomp.models.maps.competitive import Competitive
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.models.rbf.fixed import FixedUnitsRBF
from jaxcomp.models.rbf.network import RBFNetwork
from jaxcomp.models.rbf.outputs import OUTPUTS
from jaxcomp.models.rbf.placement import distinct_rows, neighbor_distances
from jaxcomp.search.nearest import nearest

_LMS_PASSES, _FEWEST_LMS_STEPS, _MOST_LMS_STEPS = 10, 20_000, 1_000_000


@pytree
class HybridRBF(FixedUnitsRBF):
    """An RBF network on centers that k-means finds, or on those of a trained map or gas (Moody and Darken).

        s_j = width_scale sqrt(mean of |c_j - c_k|^2 over the `neighbors` nearest centers k)
        W   = least squares, or by the LMS rule:  W += mu phi (target - y)'

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.linspace(0, 6, 200)
    >>> run = jc.fit(HybridRBF(centers=10), (x, np.sin(x)))
    >>> run.predict([1.5708]).round(2).tolist()
    [1.0]
    """

    width_scale: float | None = param(1.5, "multiplies the widths", above=0)
    ridge: float = param(1e-6, "penalty on the squared weights, added to the sum of squared errors", at_least=0)
    kmeans: str = param("batch", "how k-means runs: on all rows at once, or row by row", choices=("batch", "adaptive"))
    epochs: int = param(10, "passes of k-means over the rows", at_least=0, at_most=10_000)
    neighbors: int = param(2, "nearest centers that set a width", static=True, at_least=1)
    solver: str = param("least_squares", "how the weights are found", choices=("least_squares", "lms"))
    rate: Scheduled = param(Linear(1.0, 0.0), "of the LMS rule", at_least=0)
    normalized: bool = param(True, "LMS divides its rate by the squared length of the responses")
    steps: int | None = param(None, "number of updates", at_least=0)

    @property
    def solves(self) -> bool:
        return self.solver == "least_squares"

    @property
    def duration(self) -> Any:
        return 0 if self.solves else required(self, "steps")

    def with_defaults(self, rows: Rows) -> Any:
        model = super().with_defaults(rows)
        steps = 0 if self.solves else min(max(_LMS_PASSES * len(rows.x), _FEWEST_LMS_STEPS), _MOST_LMS_STEPS)
        steps = steps if self.steps is None else self.steps
        return dataclasses.replace(model, steps=steps, width_scale=self.width_scale or HybridRBF.width_scale)

    def place(self, key: PRNGKeyArray, rows: Rows) -> tuple[Array, Array]:
        centers = jnp.asarray(self.centers, rows.x.dtype) if is_array(self.centers) else self._cluster(key, rows)
        return centers, neighbor_distances(centers, self.neighbors, self.distance)

    def _cluster(self, key: PRNGKeyArray, rows: Rows) -> Array:
        """k-means, which is competitive learning in which only the winner moves."""
        rows = dataclasses.replace(rows, y=None, complete=True)
        start = distinct_rows(key, rows, self.units)
        if self.kmeans == "adaptive":
            steps = namespace(self.epochs).minimum(self.epochs, MOST_STEPS // len(rows.x)) * len(rows.x)
            online = self.helper(Competitive(self.units, steps=steps, distance=self.distance), rows)
            return online.advance(PrototypeState(start), key, rows, 0, online.duration).weights

        def epoch(_: Array, centers: Array) -> Array:
            winners = nearest(centers, rows.x, 1, self.distance, missing=False).units[:, 0]
            return move_to_means(centers, sums_per_winner(rows, winners, self.units))

        return jax.lax.fori_loop(0, self.epochs, epoch, start)

    def step(self, state: RBFNetwork, sample: Any, t: ArrayLike) -> RBFNetwork:
        """The LMS rule on one row `(x, y)`. The bias is the weight of a unit that always responds with 1."""
        if self.solves:
            return state
        row = jax.tree.map(lambda value: jnp.asarray(value)[None], as_rows(sample))
        responses = state.responses(row.x)
        error = OUTPUTS[state.output].invert(self.targets(row)) - state.sums(responses)
        rate = self.at(self.rate, t)
        if self.normalized:
            rate /= jnp.maximum(jnp.square(responses).sum() + int(self.bias), 1e-12)
        weights = state.weights + rate * responses * error.T
        return dataclasses.replace(state, weights=weights, bias=state.bias + rate * int(self.bias) * error[:, 0])
