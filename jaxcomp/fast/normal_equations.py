"""Least squares by the normal equations: a tenth of the cost of a QR factorization, but half the digits.

So each solution comes with an estimate of what rounding has cost it. These functions need float64 to be on.
"""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomp.core.distances import dot
from jaxcomp.core.rows import Rows, fold_rows
from jaxcomp.models.rbf.design import Problem, design, with_weights
from jaxcomp.models.rbf.network import RBFNetwork

_CHUNK_ROWS = 512
_BAND, _MOST_BANDS = 200, 6
_PROBES = 4
_ROUNDING = 0.5  # A generous error of a sum of products, in units of the last place of the diagonal.


class Moments(NamedTuple):
    """Sums of products of the responses and targets, around their means if there is a bias."""

    products: Float[Array, "columns columns"]
    means: Float[Array, " columns"]
    mass: Float[Array, ""]
    epsilon: Float[Array, ""]


class Solution(NamedTuple):
    """A solved network, and estimates of the squared error that rounding adds, as a share of the least possible."""

    network: RBFNetwork
    lost_in_solve: Float[Array, ""]
    lost_in_float32: Float[Array, ""]


@functools.partial(jax.jit, static_argnums=2)
def moments(network: RBFNetwork, rows: Rows, problem: Problem) -> Moments:
    """Products in the precision of the rows, added up over chunks in float64."""
    units, size = len(network.centers), 1 + sum(network.weights.shape)
    # Products around a rough mean keep the digits that centering them afterward would cancel.
    shift = network.responses(rows.x[:: -(-len(rows.x) // 256)]).mean(1, keepdims=True) * int(problem.bias)
    # The matrix is symmetric, so each band of it stops at the diagonal.
    edges = np.linspace(0, size, 1 + min(-(-size // _BAND), _MOST_BANDS)).astype(int)
    bands = list(itertools.pairwise(edges.tolist()))

    def add(totals: list[Array], chunk: Rows) -> list[Array]:
        columns = design(network, chunk, problem, shift)
        products = [dot(columns[first:stop], columns[:stop].T).astype(float) for first, stop in bands]
        return jax.tree.map(jnp.add, totals, products)

    totals = fold_rows(add, [jnp.zeros((stop - first, stop)) for first, stop in bands], rows, _CHUNK_ROWS)
    lower = jnp.vstack([jnp.pad(band, ((0, 0), (0, size - band.shape[1]))) for band in totals])
    total = jnp.where(jnp.tri(size, dtype=bool), lower, lower.T)
    mass, sums = total[0, 0], total[0, 1:] * int(problem.bias)
    means = (sums / mass).at[:units].add(shift[:, 0].astype(float))
    return Moments(
        total[1:, 1:] - jnp.outer(sums, sums / mass), means, mass, jnp.asarray(jnp.finfo(shift.dtype).eps, float)
    )


@jax.jit
def solution(network: RBFNetwork, moments: Moments, ridge: Any) -> Solution:
    """By Cholesky's method. Where that fails, the estimates are NaN."""
    units = len(network.centers)
    products, means, mass, epsilon = moments
    gram, right = products[:units, :units], products[:units, units:]
    variances, target_variances = jnp.split(jnp.abs(products.diagonal()), [units])
    factor = jax.lax.linalg.cholesky(gram + ridge * jnp.eye(units), symmetrize_input=False)
    probes = np.random.default_rng(0).normal(size=(units, _PROBES)) * jnp.sqrt(variances)[:, None]
    weights, echoes = jnp.split(
        jax.scipy.linalg.cho_solve((factor, True), jnp.hstack([right, probes])), [right.shape[1]], axis=1
    )
    squares = jnp.square(weights)
    least = target_variances - (weights * right).sum(0) - ridge * squares.sum(0)
    least = jnp.maximum(least, jnp.finfo(jnp.float32).tiny)

    # An error E in the matrix adds w'E (G + ridge)^-1 E w to the squared error. The probes stand in for E.
    in_solve = (_ROUNDING * epsilon) ** 2 * (probes * echoes).sum() / _PROBES * (variances @ squares)
    # A response's exponent is a difference of terms as large as |c / s|^2.
    cancellation = 1 + jnp.square(network.centers / network.widths.reshape(units, -1)).sum(1)
    sizes = variances + mass * jnp.square(means[:units])
    in_float32 = float(jnp.finfo(jnp.float32).eps) ** 2 * (sizes * jnp.square(cancellation)) @ squares
    return Solution(with_weights(network, weights, means), (in_solve / least).max(), (in_float32 / least).max())
