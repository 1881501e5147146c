"""Trainings that place the units first, and then only find the weights."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.host.machine import require_memory
from jaxcomp.models.rbf.base import RBFModel
from jaxcomp.models.rbf.design import Problem
from jaxcomp.models.rbf.examples import as_examples, mean_over_rows, random_rows
from jaxcomp.models.rbf.least_squares import solve
from jaxcomp.models.rbf.network import RBFNetwork
from jaxcomp.models.rbf.outputs import OUTPUTS

_MATRICES = 8  # Of units by units in float64, which a singular value decomposition holds at once.


@pytree
class FixedUnitsRBF(RBFModel):
    """A subclass says where the units go. The state is the network, and `finish` solves for its weights."""

    width_scale: float | None = param(None, "multiplies the widths", above=0)
    ridge: float = param(0.0, "penalty on the squared weights, added to the sum of squared errors", at_least=0)

    def place(self, key: PRNGKeyArray, rows: Rows) -> tuple[Float[Array, "units features"], Float[Array, " units"]]:
        """The centers, and their widths before `width_scale`."""
        raise NotImplementedError

    @property
    def solves(self) -> bool:
        return True

    @property
    def duration(self) -> Any:
        return 0

    def with_defaults(self, rows: Rows) -> Any:
        model = super().with_defaults(rows)
        if model.solves:
            outputs = self.classes or math.prod(np.shape(rows.y)[1:])
            require_memory(_MATRICES * 8 * (model.units + outputs) ** 2, f"a solve for {model.units:,} centers")
        return model

    def init(self, key: PRNGKeyArray, data: Any) -> RBFNetwork:
        """The placed units with weights of 0, which answer with the mean target."""
        rows = as_examples(data).rows
        centers, widths = self.place(key, rows)
        output = self.output if self.task == "regression" else "simplex"
        outputs = self.classes or math.prod(rows.y.shape[1:])
        mean = mean_over_rows(lambda some: OUTPUTS[output].invert(self.targets(some)), rows, outputs)
        return RBFNetwork(
            centers=centers,
            widths=widths * (1.0 if self.width_scale is None else self.width_scale),
            weights=jnp.zeros((len(centers), len(mean)), centers.dtype),
            bias=mean if self.bias else jnp.zeros_like(mean),
            basis=self.basis,
            distance=self.distance,
            output=output,
        )

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Rows:
        return random_rows(key, t, as_examples(data).rows)

    def step(self, state: RBFNetwork, sample: Any, t: ArrayLike) -> RBFNetwork:
        """A solve takes no steps."""
        return state

    def finish(self, state: RBFNetwork, data: Any) -> RBFNetwork:
        if not self.solves:
            return state
        return solve(state, as_examples(data).rows, Problem(self.classes, self.bias), self.ridge)
