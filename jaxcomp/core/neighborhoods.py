"""How strongly a winner pulls the units around it, and sums over a lattice under that pull.

A neighborhood is a name from `NEIGHBORHOODS` or the caller's own function `(distance, radius) -> pull`, which works
element by element. The named ones take the squared distance, which spares a square root.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.distances import dot
from jaxcomp.core.lattice import Lattice, squared_offset
from jaxcomp.core.rows import in_chunks
from jaxcomp.core.tuning import gaussian

type Neighborhood = str | Callable[[Array, Array], Array]

_SMALLEST_RADIUS = 1e-6  # Stands in for 0, where only the winner learns.
_EDGE = 1 + 1e-5  # A schedule that ends at 1 may give 0.99999994, which must still reach the units at 1.
_CHUNK_PAIRS = 2**20


def bubble(squared_distance: Array, radius: Array) -> Array:
    """1 up to the radius, and 0 beyond."""
    return (squared_distance <= _EDGE * radius**2).astype(squared_distance.dtype)


def cut_gaussian(squared_distance: Array, radius: Array) -> Array:
    """The Gaussian up to the radius, and 0 beyond."""
    return gaussian(squared_distance, radius) * bubble(squared_distance, radius)


def triangle(squared_distance: Array, radius: Array) -> Array:
    """`max(0, 1 - g / radius)`."""
    return jnp.maximum(0, 1 - jnp.sqrt(squared_distance) / radius)


def mexican_hat(squared_distance: Array, radius: Array) -> Array:
    """The Gaussian times `1 - g^2 / radius^2`: units beyond the radius are pushed away."""
    return gaussian(squared_distance, radius) * (1 - squared_distance / radius**2)


NEIGHBORHOODS: dict[str, Callable[[Array, Array], Array]] = {
    "gaussian": gaussian,
    "cut_gaussian": cut_gaussian,
    "bubble": bubble,
    "triangle": triangle,
    "mexican_hat": mexican_hat,
}


def pull(neighborhood: Neighborhood, squared_distance: Array, radius: ArrayLike) -> Array:
    """The neighborhood `h(g; radius)` at each squared distance `g^2` from the winner.

    >>> pull("triangle", jnp.array([0.0, 1.0, 4.0]), 2.0).tolist()
    [1.0, 0.5, 0.0]
    """
    width = jnp.maximum(jnp.asarray(radius, squared_distance.dtype), _SMALLEST_RADIUS)
    if callable(neighborhood):
        return jnp.asarray(neighborhood(jnp.sqrt(squared_distance), width), squared_distance.dtype)
    return NEIGHBORHOODS[neighborhood](squared_distance, width)


def smooth(
    lattice: Lattice, neighborhood: Neighborhood, radius: ArrayLike, values: Float[Array, "units columns"]
) -> Float[Array, "units columns"]:
    """For each unit k, `sum_j h(g(k, j); radius) values[j]`, with no large units-by-units array.

    >>> smooth(Lattice.of(4), "bubble", 1.0, jnp.array([[1.0], [0.0], [0.0], [5.0]])).ravel().tolist()
    [1.0, 1.0, 5.0, 5.0]
    """
    if neighborhood != "gaussian":
        return weighted_sums(lambda units: pull(neighborhood, lattice.squared_distances(units), radius), values)
    if lattice.kind == "rect":
        grid = values.reshape(*lattice.shape, -1)
        return _gaussian_by_axis(grid, lattice.squared_spacing, lattice.wrap, radius).reshape(values.shape)
    # A hexagonal lattice is every other point of a rectangular one with half the step along its rows.
    rows, columns = lattice.shape
    taken = (np.arange(rows)[:, None] % 2 == np.arange(2)).reshape(rows, 1, 2, 1)
    grid = jnp.where(taken, values.reshape(rows, columns, 1, -1), 0).reshape(rows, 2 * columns, -1)
    grid = _gaussian_by_axis(grid, (0.75, 0.25), lattice.wrap, radius).reshape(rows, columns, 2, -1)
    return jnp.where(taken[:, :, 0], grid[:, :, 0], grid[:, :, 1]).reshape(values.shape)


def _gaussian_by_axis(
    grid: Array, squared_spacing: tuple[float, ...], wrap: tuple[bool, ...], radius: ArrayLike
) -> Array:
    """A Gaussian is the product of one Gaussian for each axis."""

    def along(grid: Array, spacing: float, wraps: bool) -> Array:
        def pulls(units: Array) -> Array:
            here, there = units.astype(grid.dtype)[:, None], jnp.arange(len(grid), dtype=grid.dtype)[None]
            return pull("gaussian", spacing * squared_offset(here, there, len(grid) if wraps else None), radius)

        return weighted_sums(pulls, grid.reshape(len(grid), -1)).reshape(grid.shape)

    for spacing, wraps in zip(squared_spacing, wrap, strict=True):
        grid = jnp.moveaxis(along(grid, spacing, wraps), 0, -2)
    return grid


def weighted_sums(pulls: Callable[[Array], Array], values: Float[Array, "units columns"]) -> Array:
    """`pulls(all units) @ values`, a few rows of that square matrix at a time."""
    units = len(values)
    return in_chunks(lambda some: dot(pulls(some), values), _CHUNK_PAIRS // units, jnp.arange(units, dtype=jnp.int32))
