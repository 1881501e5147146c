"""The weights that minimize `sum_i |y_i - W' phi_i - b|^2 + ridge |W|^2`, from one chunk of rows at a time.

The method is a QR factorization of `[1, responses, targets]`, then the pseudo-inverse of its triangle.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxcomp.core.distances import dot
from jaxcomp.core.rows import Rows, fold_rows, row_weights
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
    return _solved(problem, network, rows, jnp.asarray(ridge, rows.x.dtype))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solved(problem: Problem, network: RBFNetwork, rows: Rows, ridge: Array) -> RBFNetwork:
    return _solution(problem, network, rows, ridge)[0]


@_solved.defjvp
def _solved_with_slope(problem: Problem, primals: tuple, tangents: tuple) -> tuple[RBFNetwork, RBFNetwork]:
    """The weights move so that the loss's gradient stays 0. The factorizations themselves have no stable slope."""
    solved, (vectors, values, _, means) = _solution(problem, *primals)
    units, mass = len(solved.weights), row_weights(primals[1]).sum()

    def gradient(network: RBFNetwork, rows: Rows, ridge: Array) -> Array:
        """With respect to the bias in its first row, and to the weights in the others."""

        def add(total: Array, chunk: Rows) -> Array:
            inputs, targets = jnp.split(design(network, chunk, problem), [1 + units])
            return total + dot(inputs, (dot(jnp.vstack([solved.bias, solved.weights]).T, inputs) - targets).T)

        return fold_rows(add, jnp.vstack([0 * solved.bias, ridge * solved.weights]), rows, CHUNK_ROWS)

    of_bias, of_weights = jnp.split(jax.jvp(gradient, primals, tangents)[1], [1])
    curvatures = values**2 + primals[2]
    inverses = jnp.where(curvatures > 0, 1 / jnp.where(curvatures > 0, curvatures, 1), 0)[:, None]
    weights = -dot(vectors, inverses * dot(vectors.T, of_weights - means[:units, None] * of_bias))
    bias = -of_bias[0] / mass * int(problem.bias) - dot(means[:units], weights)
    return solved, dataclasses.replace(tangents[0], weights=weights, bias=bias)


def _solution(problem: Problem, network: RBFNetwork, rows: Rows, ridge: Array) -> tuple[RBFNetwork, Spectrum]:
    size = 1 + sum(network.weights.shape)

    def absorb(triangle: Array, chunk: Rows) -> Array:
        return jnp.linalg.qr(jnp.vstack([triangle, design(network, chunk, problem).T]), mode="r")

    triangle = fold_rows(absorb, jnp.zeros((size, size), rows.x.dtype), rows, max(CHUNK_ROWS, size))
    with jax.default_matmul_precision("highest"):
        spectrum = spectrum_of(triangle, len(network.weights), problem.bias, jnp)
        return pseudo_inverse(network, spectrum, ridge, jnp), spectrum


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
