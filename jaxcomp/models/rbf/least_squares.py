"""The weights that minimize `sum_i |y_i - W' phi_i - b|^2 + ridge |W|^2`, from one chunk of rows at a time.

The method is a QR factorization of `[1, responses, targets]`, then the pseudo-inverse of its triangle.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxcomp.core.rows import Rows, fold_rows
from jaxcomp.models.rbf.design import Problem, design, with_weights
from jaxcomp.models.rbf.network import RBFNetwork

CHUNK_ROWS = 2048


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

    triangle = fold_rows(absorb, jnp.zeros((size, size), rows.x.dtype), rows, max(CHUNK_ROWS, size))
    with jax.default_matmul_precision("highest"):
        return pseudo_inverse(network, spectrum_of(triangle, len(network.weights), problem.bias, jnp), ridge, jnp)


def spectrum_of(triangle: Any, units: int, bias: bool, xp: Any) -> Spectrum:
    """The first row of the triangle holds the columns' means, and the rows below it the centered columns."""
    rest = triangle[1 if bias else 0 :, 1:]
    left, values, right = xp.linalg.svd(rest[:, :units], full_matrices=False)
    noise = xp.finfo(triangle.dtype).eps * units**0.5 * xp.linalg.norm(triangle[:, 1 : 1 + units])
    means = triangle[0, 1:] / triangle[0, 0] * int(bias)
    return Spectrum(right.T, xp.where(values > noise, values, 0), left.T @ rest[:, units:], means)


def pseudo_inverse(network: RBFNetwork, spectrum: Spectrum, ridge: Any, xp: Any) -> RBFNetwork:
    vectors, values, projections, means = spectrum
    gains = values / xp.where(values > 0, values**2 + ridge, 1)
    return with_weights(network, vectors @ (projections * gains[:, None]), means)
