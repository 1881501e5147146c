"""Bumps: the connected regions in which a field's potential is above 0."""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomp.core.components import component_roots
from jaxcomp.core.distances import square_root
from jaxcomp.search.sums import sums_by_group


class Bumps(NamedTuple):
    """A field's bumps, measured in units. Each has its entry at its first unit, and all other entries are 0.

    Attributes:
        peaks: The highest potential.
        widths: In 1-D the length; in 2-D the diameter of a disc of the same area.
        centers: Weighted by the potential, as an index along each axis.
    """

    peaks: Float[Array, " units"]
    widths: Float[Array, " units"]
    centers: Float[Array, "units axes"]


def find_bumps(potential: Float[Array, "*shape"], wrap: bool = False) -> Bumps:
    """Units that touch, at a corner too, belong to one bump.

    >>> find_bumps(jnp.array([1.0, -1, 3, 3, -1])).widths.tolist()
    [1.0, 0.0, 2.0, 0.0, 0.0]
    """
    roots, heights = _roots(potential > 0, wrap), jax.nn.relu(potential).ravel()
    places, lengths = np.indices(potential.shape).reshape(potential.ndim, -1).T, np.array([potential.shape])
    angles = 2 * math.pi * (places + 0.5) / lengths
    averaged = jnp.asarray(np.hstack([np.sin(angles), np.cos(angles)]) if wrap else places, heights.dtype)
    terms = jnp.column_stack([(heights > 0).astype(heights.dtype), heights, heights[:, None] * averaged])
    sizes, mass, sums = jnp.split(sums_by_group(terms, roots, len(roots)), [1, 2], axis=1)
    centers = sums / jnp.where(mass > 0, mass, 1)
    if wrap:
        sines, cosines = jnp.split(jnp.where(mass > 0, centers, 1), 2, axis=1)
        centers = jnp.arctan2(sines, cosines) / (2 * math.pi) % 1 * lengths.astype(heights.dtype) - 0.5
    widths = sizes[:, 0] if potential.ndim == 1 else 2 * square_root(sizes[:, 0] / math.pi)
    return Bumps(jnp.zeros_like(heights).at[roots].max(heights), widths, jnp.where(mass > 0, centers, 0))


def _roots(active: Array, wrap: bool) -> Array:
    """The first unit of each unit's bump. A silent unit is on its own."""
    units = jnp.arange(active.size, dtype=jnp.int32).reshape(active.shape)
    marked = jnp.where(active, units, -1)
    rimmed = jnp.pad(marked, 1, "wrap") if wrap else jnp.pad(marked, 1, constant_values=-1)
    # Half of the directions are enough, since the other half gives the same edges from their other ends.
    corners = list(itertools.product(range(3), repeat=active.ndim))[: 3**active.ndim // 2]
    others = jnp.stack([jax.lax.slice(rimmed, corner, np.add(corner, active.shape).tolist()) for corner in corners])
    own = jnp.broadcast_to(units, others.shape)
    return component_roots(active.size, own.ravel(), jnp.where(active[None] & (others >= 0), others, own).ravel())
