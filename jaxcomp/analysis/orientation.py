"""Measurements of an orientation map: preferences, pinwheels, the shape of receptive fields and of lateral weights."""

__lazy_modules__ = ["scipy.ndimage"]

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter1d

from jaxcomp.models.fields.gratings import grating_responses, preference_and_selectivity
from jaxcomp.models.fields.inputs import finite_array
from jaxcomp.runs.run import Run


class OrientationMap(NamedTuple):
    """
    Attributes:
        preference: The direction of the best stripes, from 0 to pi, counterclockwise from horizontal as drawn.
        selectivity: From 0, for the same response to every angle, to 1.
    """

    preference: Float[np.ndarray, "rows columns"]
    selectivity: Float[np.ndarray, "rows columns"]


class Pinwheels(NamedTuple):
    """
    Attributes:
        places: Row and column, midway between four units.
        signs: 1 where the preference rises counterclockwise as drawn, -1 where it falls.
    """

    places: Float[np.ndarray, "pinwheels 2"]
    signs: Int[np.ndarray, " pinwheels"]


def receptive_fields_of(source: Any) -> Float[np.ndarray, "rows columns size size"]:
    """The receptive fields of a run of `LISSOM` or `RetinotopicMap`, or an array of them."""
    if isinstance(source, Run):
        source = getattr(source.state, "afferent", getattr(source.state, "weights", source.state.__class__))
    if np.ndim(source) != 4:
        raise ValueError("expected a run of LISSOM or RetinotopicMap, or fields as (rows, columns, height, width)")
    return finite_array(source, "the receptive fields").astype(float)


def orientation_map(source: Any, period: float | None = None, angles: int = 8) -> OrientationMap:
    """Show sine gratings to the receptive fields of a run, or to an array of them.

    With R(a) a unit's largest response over phases at angle a, and `V = sum R(a) exp(2ia)`, the preference is
    `arg(V) / 2` and the selectivity `|V| / sum R`. The `period` is in cells: by default the model's own, or 10.

    >>> upright = np.zeros((1, 1, 9, 9))
    >>> upright[..., 4] = 1
    >>> float(np.degrees(orientation_map(upright).preference[0, 0]).round())
    90.0
    """
    fields = receptive_fields_of(source)
    if period is None:
        period = source.model.grating_period if isinstance(source, Run) else 10
    if not period >= 2 or angles < 3:
        raise ValueError(f"gratings need a period of at least 2 cells and 3 angles, got {period} and {angles}")
    return OrientationMap(*preference_and_selectivity(grating_responses(fields, period, angles)))


def preference_of(source: Any) -> Float[np.ndarray, "rows columns"]:
    """The preferences of a run or an `OrientationMap`, or an array of angles in radians."""
    if isinstance(source, Run):
        source = orientation_map(source)
    preference = finite_array(getattr(source, "preference", source), "the preferences").astype(float)
    if preference.ndim != 2:
        raise ValueError(f"preferences must be (rows, columns), got shape {preference.shape}")
    return preference


def pinwheels(source: Any) -> Pinwheels:
    """The 2x2 squares of units around which the preference runs once through all angles.

    >>> rows, columns = np.indices((4, 4)) - 1.5
    >>> pinwheels(np.arctan2(-rows, columns) / 2)
    Pinwheels(places=array([[1.5, 1.5]]), signs=array([1]))
    """
    phase = np.exp(2j * preference_of(source))
    down, right = np.angle(phase[1:] / phase[:-1]), np.angle(phase[:, 1:] / phase[:, :-1])
    turns = np.rint((down[:, :-1] + right[1:] - down[:, 1:] - right[:-1]) / (2 * np.pi)).astype(int)
    return Pinwheels(np.argwhere(turns) + 0.5, turns[turns != 0])


def pinwheel_density(source: Any) -> float:
    """Pinwheels in a square whose side is the map's period: the peak of its ring-averaged spectrum.

    The spectrum is that of `selectivity exp(2i preference)`; for bare angles, of `exp(2i preference)`. Animals have
    about pi. A map without pinwheels has 0. One that has no period, or does not repeat it twice, has NaN.
    """
    source = orientation_map(source) if isinstance(source, Run) else source
    preference = preference_of(source)
    count = len(pinwheels(preference).signs)
    if not count:
        return 0.0
    vectors, side = getattr(source, "selectivity", 1) * np.exp(2j * preference), 4 * max(preference.shape)
    # Padding puts the rings a quarter of a cycle apart. They are pooled, or chance would favor the smallest.
    power = np.abs(np.fft.fft2(vectors - vectors.mean(), (side, side))) ** 2
    cycles = np.fft.fftfreq(side, 1 / side)
    rings = np.rint(np.hypot(cycles[:, None], cycles[None])).astype(int).ravel()
    total, size = (gaussian_filter1d(np.bincount(rings, values.ravel()), 3) for values in (power, np.ones_like(power)))
    spectrum = (total / size)[: side // 2]
    period = side / (1 + spectrum[1:].argmax())
    if period > max(preference.shape) / 2 or spectrum.max() < 2 * power.mean():
        return np.nan
    return float(count * period**2 / ((preference.shape[0] - 1) * (preference.shape[1] - 1)))


def elongation(source: Any) -> Float[np.ndarray, "rows columns"]:
    """Each receptive field's length over its width, from the second moments of its absolute weights: 1 if round."""
    fields = np.abs(receptive_fields_of(source))
    shares = fields / np.maximum(fields.sum((-2, -1), keepdims=True), np.finfo(float).tiny)
    places = np.indices(fields.shape[-2:], float)
    mean = np.einsum("rcij,aij->rca", shares, places)
    moments = (
        np.tensordot(shares, places[:, None] * places[None], ((2, 3), (2, 3))) - mean[..., None] * mean[:, :, None]
    )
    # A cell is a square, not a point, and has a variance of its own.
    across, along = np.moveaxis(np.linalg.eigvalsh(moments), -1, 0) + 1 / 12
    return np.sqrt(along / across)


def lateral_likeness(run: Run) -> float:
    """Whether the inhibitory weights of a `LISSOM` run favor units of like preference, beyond what nearness explains.

    It is the correlation between a connection's weight and `cos 2(a - b)` for the preferences at its two ends, among
    connections of the same offset. It is 0 for weights that depend on distance alone.
    """
    if not hasattr(run.state, "inhibitory"):
        raise ValueError(f"{type(run.model).__name__} learns no lateral weights; this needs a run of LISSOM")
    weights, preference = np.asarray(run.state.inhibitory, float), preference_of(run)
    size = weights.shape[-1]
    senders = np.lib.stride_tricks.sliding_window_view(
        np.pad(preference, size // 2, constant_values=np.nan), (size,) * 2
    )
    likeness = np.ma.masked_invalid(np.cos(2 * (senders - preference[..., None, None])))
    # Units at an edge have fewer connections, so each of theirs is heavier.
    relative = np.ma.masked_where(likeness.mask | (weights == 0), weights)
    relative = relative / relative.mean((2, 3), keepdims=True)
    likeness = np.ma.masked_where(relative.mask, likeness)
    first, second = ((values - values.mean((0, 1))).compressed() for values in (relative, likeness))
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), np.finfo(float).tiny))
