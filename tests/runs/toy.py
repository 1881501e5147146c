"""A model outside the package, cheap to compile, with a closed form to check the driver against."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np

import jaxcomp as jc


class MeanState(NamedTuple):
    mean: np.ndarray
    count: np.ndarray


@jc.pytree
class RunningMean(jc.Model):
    rate: jc.Scheduled = jc.param(0.1, "how far a step moves", at_least=0)
    steps: int = jc.param(100, "updates", at_least=0)
    enough: int = jc.param(2**30, "updates after which it has converged")
    stride: int = jc.param(1, "steps in a block", static=True)

    goals: ClassVar = {"error": "min", "fit": "max", "updates": None}

    def block(self, data):
        return self.stride

    def init(self, key, x):
        return MeanState(jnp.full(x.shape[1], 5.0), jnp.int32(0))

    def step(self, state, x, t):
        return MeanState(state.mean + self.at(self.rate, t) * (x - state.mean), state.count + 1)

    def done(self, state):
        return state.count >= self.enough

    def predict(self, state, x):
        return x - state.mean

    def measure(self, state, x):
        residual = jnp.median(x, 0) - state.mean
        error = jnp.abs(residual).sum()
        return {"error": error, "fit": -error, "updates": state.count, "residual": residual}


ROWS = np.random.default_rng(0).normal(size=(50, 2))
ONES = np.ones((50, 2))
