"""Where units go before any weight is trained: their centers and their widths."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.distances import Distance, distance_between, square_root
from jaxcomp.core.rows import Rows, in_chunks, row_weights
from jaxcomp.core.sampling import random_bits
from jaxcomp.models.maps.starts import from_samples
from jaxcomp.models.rbf.network import NORMS
from jaxcomp.search.dissimilarity import dissimilarities

_CHUNK_VALUES = 2**20
_NARROWEST = 0.01  # Of the mean width, for centers that all but coincide.


def distinct_rows(key: PRNGKeyArray, rows: Rows, count: int) -> Float[Array, "count features"]:
    """Rows drawn at random, all different as long as there are enough, and none of weight 0."""
    # Sorting by a hash of their values brings equal rows together. The first of each is then a candidate.
    weight = row_weights(rows)
    values = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(rows.x).astype(jnp.float32), jnp.uint32)
    salts = random_bits(key, jnp.arange(values.shape[1]))
    hashes = random_bits(key, values ^ salts[None]).sum(1, dtype=jnp.uint32) >> 1
    order = jnp.argsort(jnp.where(weight > 0, hashes, jnp.uint32(2**31)))
    new = jnp.append(True, (rows.x[order[1:]] != rows.x[order[:-1]]).any(1))
    candidate = jnp.empty_like(new).at[order].set(new, unique_indices=True)
    return from_samples(key, Rows(rows.x, weight=jnp.where(candidate, weight, 0)), count)


def largest_distance(centers: Float[Array, "units features"], distance: Distance) -> Float[Array, ""]:
    """Between any two centers, or 1 if they are all the same."""
    farthest = _for_each_center(lambda distances: distances.max(), centers, distance).max()
    return jnp.where(farthest > 0, farthest, 1)


def neighbor_distances(
    centers: Float[Array, "units features"], count: int, distance: Distance
) -> Float[Array, " units"]:
    """From each center, the root-mean-square distance to the `count` nearest that lie elsewhere, or 1 if none does."""

    def root_mean_square(distances: Array) -> Array:
        nearest = -jax.lax.top_k(jnp.where(distances > 0, -distances, -jnp.inf), min(count, len(centers)))[0]
        return square_root(jnp.square(jnp.where(nearest < jnp.inf, nearest, 0)).mean(where=nearest < jnp.inf))

    widths = _for_each_center(root_mean_square, centers, distance)
    widths = jnp.where(widths > 0, widths, 1)
    return jnp.maximum(widths, _NARROWEST * widths.mean())


def _for_each_center(function: Callable[[Array], Array], centers: Array, distance: Distance) -> Array:
    """`function` of each center's distances to all of them. Differences make equal centers exactly 0 apart."""

    def of_center(center: Array) -> Array:
        if distance not in NORMS:
            return function(jnp.where((centers == center[None]).all(1), 0, distance_between(center, centers, distance)))
        measured = dissimilarities(center, centers.T, distance)
        return function(square_root(measured) if distance == "euclidean" else measured)

    return in_chunks(jax.vmap(of_center), _CHUNK_VALUES // centers.size, centers)
