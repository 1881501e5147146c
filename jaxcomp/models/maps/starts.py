"""The weights that training starts from."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.lattice import Lattice
from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import random_uniform
from jaxcomp.data.columns import as_numbers
from jaxcomp.data.given_units import named_like

STARTS = ("pca", "samples", "random")

_MOST_EXACT = 24  # Beyond so many features, the principal axes come from subspace iteration.
_PCA_VALUES = 2**18
_SPARE_AXES = 6


def given_weights(start: Any) -> Any:
    """A name stays a name. Weights, or a run or state that has them, become a float64 array of their own."""
    if isinstance(start, str | jax.core.Tracer):
        return start
    state = getattr(start, "state", start)
    weights = np.array(as_numbers(getattr(state, "weights", state), "start"), np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("start must hold finite weights")
    return named_like(start, weights)


def from_samples(key: PRNGKeyArray, rows: Rows, count: int) -> Float[Array, "count features"]:
    """Rows drawn by weight, without replacement while they last. A missing value becomes its column's mean."""
    x = jnp.asarray(rows.x, float)
    weight = jnp.ones(len(x), x.dtype) if rows.weight is None else rows.weight
    # Each row runs a race at a speed equal to its weight.
    arrival = -jnp.log1p(-random_uniform(key, jnp.arange(len(x)))) / (weight / weight.max())
    order = jax.lax.top_k(jnp.where(weight > 0, -arrival, -jnp.inf), min(count, len(x)))[1]
    chosen = x[order[jnp.arange(count) % jnp.count_nonzero(weight)]]
    return jnp.where(jnp.isnan(chosen), _column_means(jnp, x, weight)[None], chosen)


def at_random(key: PRNGKeyArray, rows: Rows, count: int) -> Float[Array, "count features"]:
    """Uniform over the box that holds the data."""
    x = jnp.asarray(rows.x, float)
    x = x if rows.weight is None else jnp.where(rows.weight[:, None] > 0, x, jnp.nan)
    low, high = jnp.nanmin(x, 0, keepdims=True), jnp.nanmax(x, 0, keepdims=True)
    return low + (high - low) * random_uniform(key, jnp.arange(count * x.shape[1])).reshape(count, -1)


def principal_axes(rows: Rows, count: int, xp: Any = jnp) -> tuple[Any, Any]:
    """The mean, and the first `count` principal axes, each as long as the standard deviation along it.

    `xp` is `jax.numpy`, or `numpy` on the host, where that saves a compilation. Large data is thinned to a few
    hundred or thousand rows: a start need not be exact.
    """
    features = rows.x.shape[1]
    wanted = max(_PCA_VALUES // max(features, 64), 256)
    x, weight = (
        xp.asarray(rows.x),
        xp.ones(len(rows.x), rows.x.dtype) if rows.weight is None else xp.asarray(rows.weight),
    )
    if len(x) > wanted:
        # Rows at even steps of the running weight, each shifted by the golden ratio against periodic files.
        marks = (np.arange(wanted) + (np.arange(1, wanted + 1) * 0.6180339887) % 1) / wanted
        running = xp.cumsum(weight / weight.max(), dtype=float)
        x, weight = x[xp.minimum(xp.searchsorted(running, marks * running[-1]), len(x) - 1)], xp.ones(wanted, x.dtype)
    mean = _column_means(xp, x, weight)
    spread = xp.where(xp.isnan(x), 0, x - mean[None]) * xp.sqrt(weight / weight.sum())[:, None]

    # Not `@`: waking the threads of NumPy's matrix product can take longer than training a small map.
    def times(left: Any, right: Any) -> Any:
        return xp.einsum("ik,jk->ij", left, right)

    across = spread.T.copy()
    basis, projected = xp.eye(min(features, _MOST_EXACT), dtype=x.dtype), across
    if features > _MOST_EXACT:
        basis = xp.asarray(np.random.default_rng(0).normal(size=(count + _SPARE_AXES, features)), x.dtype)
        for _ in range(3):
            basis = xp.linalg.qr(times(across, times(basis, spread)))[0].T.copy()
        projected = times(basis, spread)
    variances, directions = xp.linalg.eigh(times(projected, projected))
    axes = times((directions * xp.sqrt(xp.maximum(variances, 0))[None]).T[::-1][:count], basis.T)
    # An axis has no sign of its own, and libraries disagree on it.
    axes = axes * xp.sign(xp.take_along_axis(axes, xp.abs(axes).argmax(1)[:, None], 1))
    return mean, xp.pad(axes, ((0, count - len(axes)), (0, 0)))


def on_principal_axes(lattice: Lattice, mean: Any, axes: Any, xp: Any = jnp) -> Any:
    """A regular grid with the data's mean and variances. The lattice's longest axis takes the first principal one."""
    order = np.argsort(-np.array(lattice.shape), kind="stable")
    steps = lattice.steps[order] - lattice.steps[order].mean(1, keepdims=True)
    deviations = steps.std(1, keepdims=True)
    # Where the data has fewer dimensions than the lattice, units must still differ, or a batch map never parts them.
    within_steps = np.cumprod([1, *np.array(lattice.shape)[order][:-1]])[:, None]
    lengths = xp.abs(axes).max(1, keepdims=True)
    axes = xp.where(lengths > 1e-3 * lengths[0, 0], axes, axes[:1] / xp.asarray(within_steps, axes.dtype))
    places = xp.asarray(steps / np.where(deviations > 0, deviations, 1), axes.dtype)
    return mean[None] + xp.einsum("au,af->uf", places, axes)


def _column_means(xp: Any, x: Any, weight: Any) -> Any:
    shares = xp.where(xp.isnan(x), 0, weight[:, None] / weight.max())
    return (xp.where(xp.isnan(x), 0, x) * shares).sum(0) / xp.maximum(shares.sum(0), xp.finfo(x.dtype).tiny)
