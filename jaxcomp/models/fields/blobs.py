"""Oriented Gaussian blobs: the classical input for an orientation map."""

import math

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.elements import get, put
from jaxcomp.core.loops import repeat
from jaxcomp.core.sampling import random_uniform

_TRIES = 16


def random_blobs(
    key: PRNGKeyArray,
    t: ArrayLike,
    shape: tuple[int, int],
    count: int,
    length: ArrayLike,
    width: ArrayLike,
    separation: ArrayLike,
) -> Float[Array, "rows columns"]:
    """The largest of `count` blobs `exp(-p^2 / length^2 - q^2 / width^2)`, p along and q across a random angle.

    Their centers are at least `separation` apart. A blob that finds no such place in 16 tries is left out.
    """
    rows, columns = jnp.indices(shape, float) + 0.5

    def add(blob: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        image, centers = carry
        first = 3 * _TRIES * (jnp.asarray(t, jnp.int32) * count + blob)
        draws = random_uniform(key, first + jnp.arange(3 * _TRIES, dtype=jnp.int32)).reshape(_TRIES, 3)
        tries = draws * jnp.array([[*shape, math.pi]], float)
        squares = jnp.square(tries[:, None, :2] - centers[None])
        is_free = (squares[..., 0] + squares[..., 1] >= jnp.square(separation)).all(1)
        chosen = get(tries, is_free.argmax())
        down, right, angle = rows - chosen[0], columns - chosen[1], chosen[2]
        along = (right * jnp.cos(angle) - down * jnp.sin(angle)) / length
        across = (right * jnp.sin(angle) + down * jnp.cos(angle)) / width
        shown = jnp.where(is_free.any(), jnp.exp(-jnp.square(along) - jnp.square(across)), 0)
        return jnp.maximum(image, shown), put(centers, blob, jnp.where(is_free.any(), chosen[:2], jnp.inf))

    nowhere = jnp.full((count, 2), jnp.inf, float)
    return repeat(0, count, add, (jnp.zeros(shape, float), nowhere))[0]
