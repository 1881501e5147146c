"""Photographs of any sizes, and views into them at random places and angles."""

__lazy_modules__ = ["scipy.ndimage"]

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy.ndimage import gaussian_filter

from jaxcomp.core.arrays import float_dtype, next_power_of_2
from jaxcomp.core.elements import get
from jaxcomp.core.sampling import random_index, random_uniform
from jaxcomp.models.fields.inputs import finite_array

BLUR_LEVELS = 5
_LUMA = (0.2126, 0.7152, 0.0722)
_MOST_VALUES = 2**31 - 1  # Pixels are counted in int32.
_LEAST_ROOM = 2**16

Layers = Callable[[np.ndarray], list[np.ndarray]]


class Photographs(NamedTuple):
    """Filtered copies of photographs, end to end in one array, so that none is padded to the size of another.

    Attributes:
        pixels: One row for each filter.
        frames: For each photograph, where it starts in `pixels`, its height and its width.
    """

    pixels: Float[Array, "layers pixels"]
    frames: Int[Array, "photographs 3"]

    @staticmethod
    def of(data: Any, layers: Layers) -> "Photographs":
        """From a gray or color image, or a list or stack of them. `layers` filters one standardized gray image."""
        return Photographs._filtered(list(_gray_images(data)), layers)

    @staticmethod
    def each_of(data: Any, layers: Layers) -> Iterator["Photographs"]:
        """One photograph at a time, in arrays of a few sizes, which share their compiled code."""
        for image in _gray_images(data):
            yield Photographs._filtered([image], layers, next_power_of_2(max(image.size, _LEAST_ROOM)))

    @staticmethod
    def _filtered(images: list[np.ndarray], layers: Layers, room: int = 0) -> "Photographs":
        starts = np.cumsum([0, *(image.size for image in images)])
        first = layers(images[0])
        most = _MOST_VALUES // len(first)
        if starts[-1] > most:
            raise ValueError(f"the photographs have {starts[-1]:,} pixels; the most is {most:,}")
        pixels = np.zeros((len(first), np.clip(room, starts[-1], most)), float_dtype())
        for index, image in enumerate(images):
            pixels[:, starts[index] : starts[index + 1]] = np.reshape(
                layers(image) if index else first, (len(first), -1)
            )
        frames = np.array([(start, *image.shape) for start, image in zip(starts, images, strict=False)], np.int32)
        return Photographs(jnp.asarray(pixels), jnp.asarray(frames))

    def glance(
        self, key: PRNGKeyArray, showing: ArrayLike, fixation: ArrayLike, offsets: Array, layer: ArrayLike = 0
    ) -> Array:
        """The values at `offsets` from a random point. Each showing picks a photograph and an angle."""
        photograph = random_index(key, 4 * showing, len(self.frames))
        angle = 2 * math.pi * random_uniform(key, 4 * showing + 1)
        gaze = jnp.stack([random_uniform(key, 4 * fixation + 2), random_uniform(key, 4 * fixation + 3)])
        return self.view(photograph, gaze, angle, offsets, layer)

    def view(
        self, photograph: ArrayLike, gaze: Array, angle: ArrayLike, offsets: Float[Array, "2 ..."], layer: ArrayLike = 0
    ) -> Float[Array, "..."]:
        """Bilinear samples at (down, right) `offsets` in pixels, turned by `angle`. Beyond its edges a photograph is
        mirrored. `gaze` is a share of its height and width."""
        start, height, width = get(self.frames, photograph)
        down = jnp.cos(angle) * offsets[0] - jnp.sin(angle) * offsets[1]
        right = jnp.sin(angle) * offsets[0] + jnp.cos(angle) * offsets[1]
        row, below = _mirrored(gaze[0], down, height)
        column, beside = _mirrored(gaze[1], right, width)
        corner = layer * self.pixels.shape[1] + start + row * width + column
        values = self.pixels.reshape(-1)

        def along_row(index: Array) -> Array:
            return (1 - beside) * get(values, index) + beside * get(values, index + 1)

        return (1 - below) * along_row(corner) + below * along_row(corner + width)


def on_center_response(image: np.ndarray) -> list[np.ndarray]:
    """A difference of Gaussians, of which only the strongest 15% show: lines along the edges, on black."""
    response = gaussian_filter(image, 1.5) - gaussian_filter(image, 3)
    low, high = np.maximum(np.quantile(response, [0.85, 0.96]), 1e-6)
    return [np.clip((response - low) / max(high - low, 0.01), 0, 1)]


def blur_levels(image: np.ndarray) -> list[np.ndarray]:
    """Level k is fit to be sampled every `2^k` pixels."""
    return [gaussian_filter(image, 0.7 * 2**level) for level in range(BLUR_LEVELS)]


def _mirrored(share: Array, offsets: Array, length: Array) -> tuple[Array, Array]:
    """The pixel before each place, and how far the place lies toward the next."""
    last = (length - 1).astype(float)
    place = share * last + offsets
    place = jnp.abs(place - 2 * last * jnp.floor(place / (2 * last) + 0.5))
    before = jnp.clip(jnp.floor(place), 0, last - 1)
    return before.astype(jnp.int32), place - before


def _gray_images(data: Any) -> Iterator[np.ndarray]:
    if isinstance(data, list | tuple) and all(np.ndim(item) != 1 for item in data[:1]):
        images = list(data)
    else:
        array = finite_array(data, "the data")
        images = [array] if array.ndim < 3 or (array.ndim == 3 and _has_channels(array)) else list(array)
    if not images:
        raise ValueError("the list of photographs is empty")
    return (_gray(image, f"photograph {index}") for index, image in enumerate(images))


def _has_channels(image: np.ndarray) -> bool:
    return image.shape[-1] <= 4


def _gray(image: Any, name: str) -> np.ndarray:
    """Luminance with mean 0 and standard deviation 1, so that 0 to 1 and 0 to 255 give the same result."""
    array = finite_array(image, name).astype(float)
    if array.ndim == 3 and _has_channels(array):
        array = array[..., :3] @ _LUMA if array.shape[-1] >= 3 else array[..., 0]
    if array.ndim != 2 or min(array.shape) < 2:
        raise ValueError(f"{name} must be (height, width) or (height, width, colors), at least 2x2; got {array.shape}")
    return (array - array.mean()) / array.std() if np.ptp(array) else np.zeros_like(array)
