"""What a field is shown: checked arrays, and the response of tuned units to an event."""

from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.arrays import float_dtype
from jaxcomp.core.pytree import suggestion
from jaxcomp.core.tuning import BASES
from jaxcomp.data.columns import as_numbers

TUNING_CURVES = ("gaussian", "inverse_multiquadric")
"""The radial bases that fall with distance."""


def tuned_input(
    units: ArrayLike, event: ArrayLike, width: ArrayLike, curve: str = "gaussian", period: ArrayLike | None = None
) -> Float[Array, "..."]:
    """Each unit's response to an event, `phi(|event - unit|) / phi(0)`: 1 for a perfect match.

    Args:
        units: What each unit prefers, as (*shape, features); or as (units,) for one feature.
        event: (features,), or a number for units given as (units,). Leading axes give the frames of a moving input.
        width: Of the tuning curve.
        curve: `"gaussian"` or `"inverse_multiquadric"`, as in the RBF networks.
        period: For features that go round, such as angles.

    >>> [round(float(value), 2) for value in tuned_input([0, 1, 2], 2, width=1)]
    [0.14, 0.61, 1.0]
    """
    if curve not in TUNING_CURVES:
        raise ValueError(f"a tuning curve cannot be {curve!r}; {suggestion(curve, TUNING_CURVES)}")
    if isinstance(width, int | float) and not width > 0:
        raise ValueError(f"width must be above 0, got {width}")
    # NumPy subtracts in float64, so that units far from the origin keep their digits.
    preferred, seen = (value if isinstance(value, Array) else np.asarray(value, float) for value in (units, event))
    if preferred.ndim == 1:
        preferred, seen = preferred[:, None], seen[..., None]
    if preferred.ndim == 0 or seen.shape[-1:] != preferred.shape[-1:]:
        raise ValueError(f"the units have shape {preferred.shape}, so an event cannot have shape {seen.shape}")
    seen = seen.reshape(*seen.shape[:-1], *[1] * (preferred.ndim - 1), -1)
    offset = seen - preferred.reshape(*[1] * (seen.ndim - preferred.ndim), *preferred.shape)
    if period is not None:
        cycle = jnp.broadcast_to(jnp.asarray(period, float), offset.shape)
        offset = (offset + cycle / 2) % cycle - cycle / 2
    return tuning_curve(curve, jnp.square(offset).sum(-1), width)


def tuning_curve(curve: str, squared_distance: ArrayLike, width: ArrayLike) -> Array:
    """A radial basis, scaled to 1 at its center."""
    return BASES[curve](squared_distance, width) / BASES[curve](0.0, width)


def finite_array(values: Any, what: str) -> np.ndarray:
    """A new array of the dtype that models compute in."""
    with np.errstate(over="ignore"):
        array = as_numbers(values, what).astype(float_dtype())
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{what} has a missing, infinite or too large value at {place}")
    return array


def check_sheet(model: Any) -> None:
    """Refuse a `shape` that is not rows and columns."""
    if not (isinstance(model.shape, tuple) and [isinstance(side, Integral) for side in model.shape] == [True, True]):
        raise ValueError(f"{type(model).__name__}: shape must be (rows, columns), got {model.shape!r}")
