"""The fields, defaults and scores that the online and the batch map share."""

import dataclasses
import functools
import math
from typing import Any, ClassVar, Self

import jax.numpy as jnp

from jaxcomp.core.distances import DISTANCES, Distance
from jaxcomp.core.lattice import LATTICES, Lattice
from jaxcomp.core.model import Goal, Metrics, required
from jaxcomp.core.neighborhoods import NEIGHBORHOODS, Neighborhood, smooth
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Exponential, Scheduled, evaluate
from jaxcomp.models.maps.prototypes import LatticeModel, PrototypeState
from jaxcomp.models.maps.scores import Matches, distortion
from jaxcomp.models.maps.starts import STARTS

_LONGEST_DEFAULT_SIDE = 64

# A neighborhood that ends at its radius must end wider than a Gaussian to hold a map together.
_LAST_RADII = {"cut_gaussian": 1.5, "bubble": 1.5, "triangle": 2.0}
_LAST_RADIUS = 0.9


@pytree
class KohonenMap(LatticeModel):
    """Units on a fixed lattice, which pull each other through a neighborhood. A subclass has a `radius`."""

    goals: ClassVar[dict[str, Goal]] = {**LatticeModel.goals, "distortion": "min"}

    shape: int | tuple[int, ...] | None = param(None, "units along each axis of the lattice", static=True, at_least=1)
    _: dataclasses.KW_ONLY
    lattice: str = param("rect", "how units are laid out", choices=LATTICES)
    wrap: bool | tuple[bool, ...] = param(False, "join the two ends of every axis, or of some", static=True)
    neighborhood: Neighborhood = param("gaussian", "how the pull falls with lattice distance", choices=NEIGHBORHOODS)
    distance: Distance = param("euclidean", "between a sample and a unit", choices=DISTANCES)
    start: Any = param("pca", "first weights", choices=STARTS)
    neighbors: int = param(8, "4 or 8: which units of a rectangular lattice are adjacent in the errors", static=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shape is not None:
            layout = Lattice.of(self.shape, self.lattice, self.wrap)
            object.__setattr__(self, "shape", layout.shape)
            object.__setattr__(self, "wrap", self.wrap if isinstance(self.wrap, bool) else layout.wrap)
        for name in ("neighborhood", "distance"):
            if not (isinstance(value := getattr(self, name), str) or callable(value)):
                raise ValueError(f"{type(self).__name__}: {name} must be a name or a function, got {value!r}")

    @functools.cached_property
    def layout(self) -> Lattice:
        return Lattice.of(required(self, "shape"), self.lattice, self.wrap)

    def with_defaults(self, rows: Rows) -> Self:
        """A square of about `5 sqrt(rows)` units, and a radius that falls from half the longest side."""
        model: Any = self
        if self.shape is None:
            if not isinstance(self.start, str):
                raise ValueError(f"{type(self).__name__}: a start from given weights needs their shape")
            side = min(2 * round(math.sqrt(5 * math.sqrt(len(rows.x))) / 2), _LONGEST_DEFAULT_SIDE)
            model = dataclasses.replace(self, shape=(side, side))
        if model.radius is None:
            model = dataclasses.replace(model, radius=_default_radius(model.neighborhood, model.shape))
        return model

    def own_metrics(self, state: PrototypeState, matches: Matches) -> Metrics:
        last_radius = evaluate(required(self, "radius"), jnp.ones((), state.weights.dtype), self.duration - 1)
        smoothed = functools.partial(smooth, self.layout, self.neighborhood, last_radius)
        return super().own_metrics(state, matches) | {"distortion": distortion(matches, state.weights, smoothed)}


def _default_radius(neighborhood: Neighborhood, shape: tuple[int, ...]) -> Scheduled:
    if neighborhood == "mexican_hat":
        # Under a narrower hat, a corner unit is pushed more than it is pulled, and runs away.
        return Exponential(math.hypot(*shape), 0.6 * math.hypot(*shape))
    last = _LAST_RADII.get(neighborhood, _LAST_RADIUS) if isinstance(neighborhood, str) else _LAST_RADIUS
    return Exponential(max(max(shape) / 2, last), last)
