"""`jaxcomp.models.rbf.least_squares.solve` from the host, where it can use float64 and skip work.

For a large problem it first tries the normal equations, in float32 and then in float64, and keeps their answer if
rounding adds less than a thousandth to the squared error.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import float_dtype
from jaxcomp.core.rows import Rows
from jaxcomp.fast.normal_equations import moments, solution
from jaxcomp.host.memo import memo_of
from jaxcomp.host.pages import map_rows
from jaxcomp.models.rbf.design import Problem, design
from jaxcomp.models.rbf.examples import Examples
from jaxcomp.models.rbf.least_squares import CHUNK_ROWS, Spectrum, pseudo_inverse, spectrum_of
from jaxcomp.models.rbf.network import RBFNetwork

_LARGE = 2**27
"""Rows times centers squared. Below this, even the factorization takes only hundredths of a second."""

_MOST_LOST_IN_SOLVE, _MOST_LOST_IN_FLOAT32 = 1e-3, 1e-5

_compiled_design = jax.jit(design, static_argnums=2)


def solve_on_host(network: RBFNetwork, examples: Examples, problem: Problem, ridge: float) -> RBFNetwork:
    """The network with its least-squares weights: in float64, unless float32 is known to hold them well.

    Runs that differ only in their ridge share the pass over the rows.
    """
    units, count, usual = len(network.centers), len(examples.rows.x), float_dtype()
    network = network.astype(np.float64)
    digest = hashlib.blake2b(network.centers.tobytes() + network.widths.tobytes()).digest()

    def shared(function: Callable[..., Any], dtype: Any) -> Any:
        name = (function, dtype, digest, network.basis, network.distance, network.output, problem)
        return memo_of(examples.rows.x)(name, lambda: function(network.astype(dtype), examples.rows_in(dtype), problem))

    with jax.enable_x64(True):
        if count * units**2 > _LARGE and count > 2 * units:
            for dtype in dict.fromkeys([usual, np.dtype(np.float64)]):
                solved, in_solve, in_float32 = jax.device_get(solution(network, shared(moments, dtype), float(ridge)))
                if in_solve <= _MOST_LOST_IN_SOLVE:
                    return solved.astype(usual if in_float32 <= _MOST_LOST_IN_FLOAT32 else np.float64)
        return pseudo_inverse(network, shared(_spectrum_on_host, np.float64), ridge, np)


def _spectrum_on_host(network: RBFNetwork, rows: Rows, problem: Problem) -> Spectrum:
    count, size = len(rows.x), 1 + sum(network.weights.shape)
    rows = Rows(rows.x, rows.y, np.ones(count) if rows.weight is None else rows.weight)
    triangle, step = np.zeros((0, size)), max(CHUNK_ROWS, 2 * size)
    for first in range(0, count, step):
        chunk = (np.asarray(column)[first : first + step] for column in rows)
        columns = map_rows(
            lambda *some: np.asarray(_compiled_design(network, Rows(*some), problem)).T,
            network.centers,
            *chunk,
            distance=network.distance,
        )
        triangle = np.linalg.qr(np.vstack([triangle, columns]), mode="r")
    # Only a run that has diverged has responses that are not finite, and its score will say so.
    return spectrum_of(np.nan_to_num(triangle, posinf=0, neginf=0), len(network.centers), problem.bias, np)
