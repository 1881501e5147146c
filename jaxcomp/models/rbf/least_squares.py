"""The weights that minimize `sum_i |y_i - W' phi_i - b|^2 + ridge |W|^2`, from one chunk of rows at a time.

`solve` is the definition: a QR factorization of `[1, responses, targets]`, then the pseudo-inverse of its triangle.
`solve_on_host` does the same in float64. For a large problem it first tries the normal equations, in float32 and then
in float64, and keeps their answer if rounding adds less than a thousandth to the squared error.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxcomp.core.rows import Rows, fold_rows
from jaxcomp.data.encoding import float_dtype
from jaxcomp.host.memo import Memo
from jaxcomp.host.pages import map_rows
from jaxcomp.models.rbf.design import Problem, design, with_weights
from jaxcomp.models.rbf.examples import Examples
from jaxcomp.models.rbf.network import RBFNetwork
from jaxcomp.models.rbf.normal_equations import moments, solution

_CHUNK_ROWS = 2048
_LARGE = 2**27
"""Rows times centers squared. Below this, even the factorization takes only hundredths of a second."""

_MOST_LOST_IN_SOLVE, _MOST_LOST_IN_FLOAT32 = 1e-3, 1e-5

_compiled_design = jax.jit(design, static_argnums=2)


class Spectrum(NamedTuple):
    """The singular value decomposition `U S V'` of the responses, which solves for any ridge."""

    vectors: Any  # V
    values: Any  # S, with 0 for those that rounding hides
    projections: Any  # U' targets
    means: Any  # Of the responses and targets; 0 without a bias.


def solve(network: RBFNetwork, rows: Rows, problem: Problem, ridge: Any) -> RBFNetwork:
    """The network with its least-squares weights, in the precision of its arrays. Pure."""
    size = 1 + sum(network.weights.shape)

    def absorb(triangle: Array, chunk: Rows) -> Array:
        return jnp.linalg.qr(jnp.vstack([triangle, design(network, chunk, problem).T]), mode="r")

    triangle = fold_rows(absorb, jnp.zeros((size, size), rows.x.dtype), rows, max(_CHUNK_ROWS, size))
    with jax.default_matmul_precision("highest"):
        return _pseudo_inverse(network, _spectrum(triangle, len(network.weights), problem.bias, jnp), ridge, jnp)


def solve_on_host(network: RBFNetwork, examples: Examples, problem: Problem, ridge: float, memo: Memo) -> RBFNetwork:
    """The network with its least-squares weights: in float64, unless float32 is known to hold them well.

    Runs that differ only in their ridge share the pass over the rows through `memo`.
    """
    units, count, usual = len(network.centers), len(examples.rows.x), float_dtype()
    network = network.astype(np.float64)
    digest = hashlib.blake2b(network.centers.tobytes() + network.widths.tobytes()).digest()

    def shared(function: Callable[..., Any], dtype: Any) -> Any:
        name = (function, dtype, digest, network.basis, network.distance, network.output, problem)
        return memo(name, lambda: function(network.astype(dtype), examples.on_host(dtype), problem))

    with jax.enable_x64(True):
        if count * units**2 > _LARGE and count > 2 * units:
            for dtype in dict.fromkeys([usual, np.dtype(np.float64)]):
                solved, in_solve, in_float32 = jax.device_get(solution(network, shared(moments, dtype), float(ridge)))
                if in_solve <= _MOST_LOST_IN_SOLVE:
                    return solved.astype(usual if in_float32 <= _MOST_LOST_IN_FLOAT32 else np.float64)
        return _pseudo_inverse(network, shared(_spectrum_on_host, np.float64), ridge, np)


def _spectrum_on_host(network: RBFNetwork, rows: Rows, problem: Problem) -> Spectrum:
    count, size = len(rows.x), 1 + sum(network.weights.shape)
    rows = rows._replace(weight=np.ones(count) if rows.weight is None else rows.weight)  # type: ignore[arg-type]
    triangle, step = np.zeros((0, size)), max(_CHUNK_ROWS, 2 * size)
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
    return _spectrum(np.nan_to_num(triangle, posinf=0, neginf=0), len(network.centers), problem.bias, np)


def _spectrum(triangle: Any, units: int, bias: bool, xp: Any) -> Spectrum:
    """The first row of the triangle holds the columns' means, and the rows below it the centered columns."""
    rest = triangle[1 if bias else 0 :, 1:]
    left, values, right = xp.linalg.svd(rest[:, :units], full_matrices=False)
    noise = xp.finfo(triangle.dtype).eps * units**0.5 * xp.linalg.norm(triangle[:, 1 : 1 + units])
    means = triangle[0, 1:] / triangle[0, 0] * int(bias)
    return Spectrum(right.T, xp.where(values > noise, values, 0), left.T @ rest[:, units:], means)


def _pseudo_inverse(network: RBFNetwork, spectrum: Spectrum, ridge: Any, xp: Any) -> RBFNetwork:
    vectors, values, projections, means = spectrum
    gains = values / xp.where(values > 0, values**2 + ridge, 1)
    return with_weights(network, vectors @ (projections * gains[:, None]), means)
