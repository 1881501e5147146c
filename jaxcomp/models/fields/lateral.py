"""Lateral connections that are the same everywhere: Gaussians, and the Mexican hat made of two.

A Gaussian is separable, so it acts along one axis at a time, and no units-by-units matrix exists.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.tuning import gaussian

Sheet = Float[Array, "rows columns"]

LONGEST_MATRIX = 512
"""Along a longer axis, a Fourier transform replaces the matrix product."""

_LONGEST_LINE = 64  # On a line, a matrix serves one vector only, so the transform wins sooner.


class Gaussian(NamedTuple):
    """`height exp(-r^2 / (2 width^2))`, as a matrix for each axis, or a spectrum for a long one."""

    height: ArrayLike
    axes: tuple[Array, ...]

    @staticmethod
    def of(shape: tuple[int, ...], height: ArrayLike, width: ArrayLike, wrap: bool = False) -> "Gaussian":
        """`width` is in units. A bounded field has no activity beyond its edges."""
        longest = LONGEST_MATRIX if len(shape) > 1 else _LONGEST_LINE
        return Gaussian(height, tuple(_along_axis(length, width, wrap, length > longest) for length in shape))

    def __call__(self, firing: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """What each unit receives: the sum of all firing, weighted by distance."""
        for axis, weights in enumerate(self.axes):
            if weights.ndim == 1:
                period, length = len(weights), firing.shape[axis]
                spectrum = jnp.fft.rfft(jnp.moveaxis(firing, axis, -1), period)
                spectrum *= jnp.broadcast_to(weights[: period // 2 + 1], spectrum.shape).astype(spectrum.dtype)
                firing = jnp.moveaxis(jnp.fft.irfft(spectrum, period)[..., :length], -1, axis)
            else:
                pair = (firing, weights) if axis == firing.ndim - 1 else (weights, firing)
                firing = jnp.dot(*pair, precision="highest")
        return firing * self.height


class MexicanHat(NamedTuple):
    """Near excitation minus far inhibition."""

    excitation: Gaussian
    inhibition: Gaussian

    def __call__(self, firing: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return self.excitation(firing) - self.inhibition(firing)


def _along_axis(length: int, width: ArrayLike, wrap: bool, is_long: bool) -> Array:
    # A bounded axis is half of a ring whose other half is silent.
    period = length if wrap else 2 * length
    places = jnp.arange(period if is_long else length, dtype=float)
    offsets = places if is_long else jnp.abs(places[:, None] - places[None])
    weights = gaussian(jnp.square(jnp.minimum(offsets, period - offsets)), width)
    return jnp.fft.fft(weights).real if is_long else weights
