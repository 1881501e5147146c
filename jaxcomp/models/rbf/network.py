"""The network that every training returns."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.distances import Distance, distance_between, dot, unit_length
from jaxcomp.core.float64 import in_float64
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.tuning import BASES
from jaxcomp.data.encoding import Encoding
from jaxcomp.models.rbf.outputs import OUTPUTS
from jaxcomp.search.dissimilarity import dissimilarities

NORMS = ("euclidean", "manhattan", "chebyshev")
"""The distances that depend on `x - c` alone, and grow in proportion to it."""

_DEGREES = {"gaussian": 0, "multiquadric": 1, "inverse_multiquadric": -1}
"""`phi(r, s) = s^degree phi(r / s, 1)`."""

_MOST_ROUNDING = 1e-4

_MOST_DIRECT = 4
"""Up to this many features, differences cost no more than a matrix product, and keep the digits of narrow bases."""


@pytree
class RBFNetwork:
    """`y = output(sum_j w_j phi(|x - c_j|, s_j) + b)`.

    With a width for each center and feature, a unit responds with `phi(|(x - c_j) / s_j|, 1)`. That needs a
    distance which is a norm; for any other, `scale` holds what the features are divided by before it is measured.

    >>> network = RBFNetwork(centers=np.zeros((1, 2)), widths=np.array([3.0]), weights=np.array([[2.0]]),
    ...                      bias=np.ones(1), basis="multiquadric")
    >>> network(np.array([[0.0, 4.0]])).tolist()
    [[11.0]]
    """

    centers: Float[Any, "units features"]
    widths: Float[Any, "units ..."]
    weights: Float[Any, "units outputs"]
    bias: Float[Any, " outputs"]
    basis: str = param("gaussian", choices=tuple(BASES))
    distance: Distance = "euclidean"
    output: str = param("identity", choices=tuple(OUTPUTS))
    scale: Float[Any, " features"] | None = None
    needs_float64: bool = param(False, "its weights are so large that their sum cancels in float32")

    def __call__(self, x: Float[Any, "rows features"]) -> Float[Array, "rows outputs"]:
        """The numbers or class probabilities for each row. Pure, and all rows at once."""

        def call(x: Any) -> Array:
            return OUTPUTS[self.output].apply(self.sums(self.hidden(x).T)).T

        if not self.needs_float64 or jax.enable_x64.value:
            return call(x)
        if is_traced(self) or self.weights.dtype != np.float64:
            raise ValueError(
                "only float64 can evaluate this network, and it has been rounded to float32; close over it instead "
                "of passing it to jit, or turn on jax_enable_x64, or fit it with a ridge"
            )
        if is_traced(x):
            return in_float64(call, x)
        with jax.enable_x64(True):
            outputs = np.asarray(call(np.asarray(x, np.float64)))
        return jnp.asarray(outputs)

    def cancels_in_float32(self) -> bool:
        """For a network in internal units, where the targets are about 1."""
        rounding = np.finfo(np.float32).eps * np.abs(self.weights).sum(0).max()
        return bool(self.weights.dtype == np.float64 and rounding > _MOST_ROUNDING)

    def hidden(self, x: Float[Any, "rows features"]) -> Float[Array, "rows units"]:
        """Each unit's response to each row."""
        # NumPy arrays far from the origin are moved to it in their own precision, before JAX rounds them.
        origin = self.centers.mean(0, keepdims=True) if self.distance in NORMS else 0
        moved = jax.tree.map(jnp.asarray, dataclasses.replace(self, centers=self.centers - origin))
        return moved.responses(jnp.asarray(x - origin)).T

    def responses(self, x: Float[Array, "rows features"]) -> Float[Array, "units rows"]:
        """`hidden` for centered rows. Rows come last, so that SIMD lanes run over them."""
        centers, x = (
            (self.centers, x) if self.scale is None else (self.centers / self.scale[None], x / self.scale[None])
        )
        if self.widths.ndim == 2:
            return BASES[self.basis](squared_distances(centers, x, self.distance, 1 / self.widths), 1.0)
        return BASES[self.basis](squared_distances(centers, x, self.distance), self.widths[:, None])

    def sums(self, responses: Float[Array, "units rows"]) -> Float[Array, "outputs rows"]:
        """What goes into the output function."""
        return dot(self.weights.T, responses) + self.bias[:, None]

    def outputs(self, x: Float[Array, "rows features"]) -> Float[Array, "outputs rows"]:
        """A call for centered rows, with rows last."""
        return OUTPUTS[self.output].apply(self.sums(self.responses(x)))

    def with_feature_widths(self) -> "RBFNetwork":
        """The same function, with a width for each center and feature."""
        if self.widths.ndim == 2:
            return self
        widths = self.widths[:, None]
        weights = self.weights * widths ** _DEGREES[self.basis]
        return dataclasses.replace(self, widths=widths.repeat(self.centers.shape[1], axis=1), weights=weights)

    def with_center_widths(self) -> "RBFNetwork":
        """The nearest thing with one width for each center: their geometric mean over the features."""
        if self.widths.ndim == 1:
            return self
        widths = jnp.exp(jnp.log(self.widths).mean(1))
        return dataclasses.replace(self, widths=widths, weights=self.weights / widths[:, None] ** _DEGREES[self.basis])

    def with_features(self, order: np.ndarray) -> "RBFNetwork":
        """The same function of rows whose features come in this order."""
        widths = self.widths[:, order] if self.widths.ndim == 2 else self.widths
        scale = None if self.scale is None else self.scale[order]
        return dataclasses.replace(self, centers=np.asarray(self.centers)[:, order], widths=widths, scale=scale)

    def astype(self, dtype: Any) -> "RBFNetwork":
        """As NumPy arrays of one dtype."""
        return jax.tree.map(lambda leaf: np.asarray(leaf, dtype), self)

    def decoded(self, encoding: Encoding) -> "RBFNetwork":
        """From internal units to the caller's. Where features were scaled, each gets a width of its own."""
        network = self.astype(np.float64)._stretched(encoding.x.scale)
        network = dataclasses.replace(network, centers=encoding.x.decode(network.centers))
        if encoding.y is None:
            return network
        weights, bias = network.weights * encoding.y.scale, encoding.y.decode(network.bias)
        return dataclasses.replace(network, weights=weights, bias=bias)

    def encoded(self, encoding: Encoding) -> "RBFNetwork":
        """From the caller's units to internal ones."""
        network = self.astype(np.float64)._stretched(1 / encoding.x.scale)
        centers = (network.centers - encoding.x.offset) / encoding.x.scale
        network = dataclasses.replace(network, centers=centers, needs_float64=False)
        if encoding.y is None:
            return network
        weights, bias = network.weights / encoding.y.scale, (network.bias - encoding.y.offset) / encoding.y.scale
        return dataclasses.replace(network, weights=weights, bias=bias)

    def _stretched(self, factors: np.ndarray) -> "RBFNetwork":
        """With the widths that suit rows and centers whose features are multiplied by `factors`."""
        if (factors == 1).all():
            return self
        if self.distance not in NORMS:
            return dataclasses.replace(self, scale=factors if self.scale is None else self.scale * factors)
        network = self.with_feature_widths()
        return dataclasses.replace(network, widths=network.widths * factors[None])


def squared_distances(
    centers: Float[Array, "units features"],
    x: Float[Array, "rows features"],
    distance: Distance,
    stretch: Float[Array, "units features"] | None = None,
) -> Float[Array, "units rows"]:
    """From each center to each row, after each unit has multiplied the features by its `stretch` if this is a norm."""
    if distance == "euclidean" and centers.shape[1] > _MOST_DIRECT:
        return _squared_distances_by_product(centers, x.T, stretch)
    if distance == "cosine":
        return jnp.square(1 - dot(unit_length(centers), unit_length(x).T))
    if distance not in NORMS:
        return jnp.square(distance_between(x[None], centers[:, None], distance))
    rows, columns = x.T[:, None], centers.T[:, :, None]
    if stretch is not None:
        rows, columns = rows * stretch.T[:, :, None], columns * stretch.T[:, :, None]
    measured = dissimilarities(rows, columns, distance)
    return measured if distance == "euclidean" else jnp.square(measured)


def _squared_distances_by_product(centers: Array, columns: Array, stretch: Array | None) -> Array:
    """`sum a (x^2 - 2 c x + c^2)` with `a = stretch^2`, as one matrix product."""
    if stretch is None:
        factors, squares = jnp.ones_like(centers[:, :1]), jnp.square(columns).sum(0, keepdims=True)
    else:
        factors, squares = jnp.square(stretch), jnp.square(columns)
    pulled = factors * centers
    left = jnp.hstack([factors, -2 * pulled, (pulled * centers).sum(1, keepdims=True)])
    squared = dot(left, jnp.vstack([squares, columns, jnp.ones_like(columns[:1])]))
    # Rounding can leave it just below 0. The gradient is right as it stands, and cheaper without the clamp.
    return squared + jax.lax.stop_gradient(jnp.maximum(squared, 0) - squared)
