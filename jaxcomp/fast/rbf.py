"""The fast paths of the RBF networks."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import is_traced, precision_of
from jaxcomp.core.model import with_array_leaves
from jaxcomp.core.rows import Rows
from jaxcomp.fast.least_squares import solve_on_host
from jaxcomp.fast.registry import accelerated, fast_path, is_users, recast
from jaxcomp.hints import barrier
from jaxcomp.host.memo import memo_of
from jaxcomp.host.pages import map_rows
from jaxcomp.models.rbf import FaceUnitRBF, FaceUnits, GradientRBF, RBFNetwork
from jaxcomp.models.rbf.base import RBFModel
from jaxcomp.models.rbf.design import Problem
from jaxcomp.models.rbf.examples import as_examples
from jaxcomp.models.rbf.fixed import FixedUnitsRBF
from jaxcomp.models.rbf.outputs import OUTPUTS

_LONG_CHUNK, _CACHED_RESPONSES = 4096, 2**18
_AFTER_PLACEMENT = {"width_scale": 1.0, "ridge": 0.0, "rate": 0.0, "steps": 0}
"""The fields that `place` does not read, and one value for each."""


@fast_path()
class PagedRBF(RBFModel):
    """On the host, rows go through compiled code in pages. The models that help in training get their fast paths."""

    def helper(self, model: Any, data: Any) -> Any:
        return accelerated(model, data)

    def outputs(self, state: RBFNetwork, x: Any) -> Any:
        return super().outputs(state, x) if is_traced(state, x) else evaluate(state, np.asarray(x))


@fast_path(on_host=("init",), cpu_only=True, suits=lambda model, data: not is_users(model, "place"))
class SharedPlacement(FixedUnitsRBF):
    """Runs that differ only in their widths or their weights place their units once."""

    def init(self, key: PRNGKeyArray, data: Any) -> RBFNetwork:
        if is_traced(self, key, data):
            return super().init(key, data)
        placement = recast(self, type(self))
        vars(placement).update({name: value for name, value in _AFTER_PLACEMENT.items() if name in vars(self)})
        network = memo_of(as_examples(data).rows.x)(
            (placement, jax.random.key_data(key).tobytes()),
            lambda: jax.device_get(_compiled_init(with_array_leaves(placement), key, data)),
        )
        return dataclasses.replace(network, widths=network.widths * with_array_leaves(self.width_scale or 1.0))


@fast_path(on_host=("finish",), suits=lambda model, data: model.solves)
class HostSolve(FixedUnitsRBF):
    def finish(self, state: RBFNetwork, data: Any) -> RBFNetwork:
        if is_traced(self, state, data):
            return super().finish(state, data)
        if self.diverged(state):
            return state
        return solve_on_host(state, as_examples(data), Problem(self.classes, self.bias), self.ridge)


@fast_path()
class StoredBatch(GradientRBF):
    """Without the barrier, XLA draws a batch again for each use of it."""

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Rows:
        return barrier(super().draw(key, data, t))


@fast_path()
class PagedFaces(FaceUnitRBF):
    def margins(self, state: FaceUnits, x: Any) -> Any:
        if is_traced(state, x):
            return super().margins(state, x)
        all_centers = state.networks.centers.reshape(-1, x.shape[1])
        return map_rows(functools.partial(_compiled_margins, jax.device_put(state)), all_centers, np.asarray(x))


_compiled_init = jax.jit(FixedUnitsRBF.init)
_compiled_margins = jax.jit(FaceUnits.margins)


def evaluate(network: RBFNetwork, x: np.ndarray) -> np.ndarray:
    """The outputs, (rows, outputs), for centered rows: in chunks, and in the network's own precision."""
    with precision_of(network):
        call = functools.partial(_compiled_call, jax.device_put(network))
        x = x.astype(network.weights.dtype, copy=False)
        whole = len(x) // _LONG_CHUNK * _LONG_CHUNK
        parts = [call(x[first : first + _LONG_CHUNK]) for first in range(0, whole, _LONG_CHUNK)]
        return np.concatenate([*parts, map_rows(call, network.centers, x[whole:], distance=network.distance)])


@jax.jit
def _compiled_call(network: RBFNetwork, x: Array) -> Array:
    # Pieces whose responses stay in the cache are faster, and need no fresh memory from the system.
    pieces = math.gcd(len(x), 2 ** (len(x) * len(network.centers) // _CACHED_RESPONSES).bit_length())
    sums = jax.lax.map(lambda rows: network.sums(network.responses(rows)), x.reshape(pieces, -1, x.shape[1]))
    return OUTPUTS[network.output].apply(jnp.moveaxis(sums, 0, 1).reshape(-1, len(x))).T
