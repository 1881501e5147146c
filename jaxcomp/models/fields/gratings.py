"""Orientation tuning of receptive fields, measured with sine gratings. NumPy arrays give NumPy arrays."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxcomp.core.arrays import namespace

_TINY = float(np.finfo(np.float32).tiny)


def grating_responses(fields: Float[Any, "*units size size"], period: float, angles: int = 8) -> Any:
    """R(a): each field's largest response, over all phases, to a grating with values from 0 to 1.

    The angles are `pi k / angles`. They give the direction of the stripes, counterclockwise from horizontal when
    row 0 is drawn at the top.
    """
    xp, directions = namespace(fields), np.pi * np.arange(angles) / angles
    rows, columns = np.indices(fields.shape[-2:])[..., None]
    phases = 2 * np.pi / period * (rows * np.cos(directions) + columns * np.sin(directions))
    amplitude = xp.hypot(*_cosine_and_sine_sums(xp.asarray(fields, float), phases, 2))
    return (fields.sum((-2, -1))[..., None] + amplitude) / 2


def preference_and_selectivity(responses: Float[Any, "*units angles"]) -> tuple[Any, Any]:
    """With `V = sum R(a) exp(2ia)`: the preference `arg(V) / 2`, from 0 to pi, and the selectivity `|V| / sum R`."""
    xp, angles = namespace(responses), responses.shape[-1]
    real, imaginary = _cosine_and_sine_sums(responses, 2 * np.pi * np.arange(angles) / angles, 1)
    return xp.arctan2(imaginary, real) / 2 % np.pi, xp.hypot(real, imaginary) / xp.maximum(responses.sum(-1), _TINY)


def angle_between(first: Any, second: Any) -> Any:
    """The difference between two orientations, from 0 to pi / 2."""
    return abs((first - second + np.pi / 2) % np.pi - np.pi / 2)


def coherence(fields: Float[Any, "*units size size"]) -> Float[Any, "*units"]:
    """`|sum g^2| / sum |g|^2` over a field's complex gradients g: 1 for a straight edge, near 0 for noise."""
    xp = namespace(fields)
    real, imaginary = fields[..., 1:, 1:] - fields[..., :-1, :-1], fields[..., 1:, :-1] - fields[..., :-1, 1:]
    first, second, mixed = (product.sum((-2, -1)) for product in (real**2, imaginary**2, real * imaginary))
    return xp.hypot(first - second, 2 * mixed) / xp.maximum(first + second, _TINY)


def orientation_scores(fields: Float[Any, "rows columns size size"], period: float) -> dict[str, Any]:
    """The metrics and details that the models with receptive fields share."""
    preference, selectivity = preference_and_selectivity(grating_responses(fields, period))
    steps = [angle_between(sheet[1:], sheet[:-1]).ravel() for sheet in (preference, preference.T)]
    return {
        "selectivity": selectivity.mean(),
        "neighbor_difference": namespace(fields).concatenate(steps).mean() * 180 / np.pi,
        "preference_map": preference,
        "selectivity_map": selectivity,
    }


def _cosine_and_sine_sums(values: Any, phases: np.ndarray, axes: int) -> list[Any]:
    with jax.default_matmul_precision("highest"):
        return [namespace(values).tensordot(values, wave(phases), axes) for wave in (np.cos, np.sin)]
