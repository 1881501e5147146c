"""A self-organizing map whose competition is a neural field."""

import dataclasses
import functools
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from jaxcomp.core.arrays import namespace
from jaxcomp.core.distances import toward
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.model import Goal, Metrics, required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Scheduled
from jaxcomp.models.fields.inputs import TUNING_CURVES, check_sheet, tuning_curve
from jaxcomp.models.fields.lateral import Gaussian, MexicanHat, Sheet
from jaxcomp.models.maps.prototypes import LatticeModel, PrototypeState, moved
from jaxcomp.models.maps.scores import Matches
from jaxcomp.models.maps.starts import STARTS

_REFERENCE_UNITS = 400


@pytree
class FieldSOM(LatticeModel):
    """A map with no winner search and no neighborhood function, after Detorakis and Rougier. For each sample:

        input = 1 - mean|w - x| / tuning_width
        du/dt = -u + L_e - L_i + input          from u = 0; L are Gaussian-weighted sums of relu(u)
        w += (1 - exp(-rate L_e)) (x - w)       once, after settling

    Heights are those of a 20x20 map, and are scaled by 400 / units. Widths are shares of the side, sqrt(units).

    >>> import jaxcomp as jc, numpy as np
    >>> run = jc.fit(jc.FieldSOM(), np.random.default_rng(0).random((2000, 2)))
    >>> run.metrics["flat"], run.metrics["quantization_error"] < 0.05
    (True, True)
    """

    shape: tuple[int, ...] = param((20, 20), "rows and columns of units", static=True, at_least=2)
    excitation: Scheduled = param(0.36, "height of the excitatory Gaussian", at_least=0)
    excitation_width: Scheduled = param(0.11, "its standard deviation", above=0)
    inhibition: Scheduled = param(0.24, "height of the inhibitory Gaussian", at_least=0)
    inhibition_width: Scheduled = param(1.0, "its standard deviation", above=0)
    rate: Scheduled = param(0.02, "learning rate", at_least=0)
    tuning: str = param("linear", "how the input falls with distance", choices=("linear", *TUNING_CURVES))
    tuning_width: float | None = param(None, "by default from the data's spread: 1 on the unit square", above=0)
    settling: int = param(100, "Euler steps for each sample", at_least=1)
    dt: float = param(0.05, "length of one, in time constants", above=0, at_most=1)
    steps: int = param(7000, "samples to learn from", at_least=0)
    start: Any = param("pca", "first weights", choices=STARTS)

    goals: ClassVar[dict[str, Goal]] = {**LatticeModel.goals, "flat": "max", "twist": "min"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_sheet(self)

    @functools.cached_property
    def layout(self) -> Lattice:
        return Lattice.of(self.shape)

    def with_defaults(self, rows: Rows) -> Self:
        """A uniform feature's range is 4 times its mean deviation. The smooth curves take half of that."""
        if self.tuning_width is not None:
            return self
        x = np.ma.masked_invalid(np.asarray(rows.x))
        weight = None if rows.weight is None else np.asarray(rows.weight)
        deviation = float(np.ma.average(abs(x - np.ma.average(x, 0, weight)), 0, weight).mean()) or 1.0
        return dataclasses.replace(self, tuning_width=deviation * (4 if self.tuning == "linear" else 2))

    def tune(self, weights: Float[Array, "units features"], x: Float[Array, " features"]) -> Sheet:
        """The field's input: how well each unit matches the features that the sample has."""
        differences, width = toward(x[None], weights), required(self, "tuning_width")
        present = jnp.maximum((x == x).astype(float).sum(), 1)
        if self.tuning == "linear":
            return 1 - jnp.abs(differences).sum(1).reshape(self.shape) / (present * width)
        return tuning_curve(self.tuning, jnp.square(differences).sum(1).reshape(self.shape) / present, width)

    def settle(self, given: Sheet, t: ArrayLike) -> Sheet:
        """The field's firing after it has settled on an input."""
        hat = self._hat(t)

        def relax(_: Array, potential: Array) -> Array:
            return potential + self.dt * (-potential + hat(jax.nn.relu(potential)) + given)

        return jax.nn.relu(jax.lax.fori_loop(0, self.settling, relax, jnp.zeros_like(given)))

    def step(self, state: PrototypeState, x: Float[Array, " features"], t: ArrayLike) -> PrototypeState:
        firing = self.settle(self.tune(state.weights, x), t)
        pulls = -jnp.expm1(-self.at(self.rate, t) * self._hat(t).excitation(firing))
        return PrototypeState(moved(state.weights, x, pulls.reshape(-1)))

    def own_metrics(self, state: PrototypeState, matches: Matches) -> Metrics:
        scores = super().own_metrics(state, matches)
        if state.weights.shape[1] != 2:
            return scores
        share = twist(state.weights.reshape(*self.shape, 2))
        return scores | {"flat": share == 0, "twist": share}

    def _hat(self, t: ArrayLike) -> MexicanHat:
        def gaussian(height: Scheduled, width: Scheduled) -> Gaussian:
            scaled = self.at(height, t) * _REFERENCE_UNITS / self.unit_count
            return Gaussian.of(self.shape, scaled, self.at(width, t) * self.unit_count**0.5)

        near, far = (self.excitation, self.excitation_width), (self.inhibition, self.inhibition_width)
        return MexicanHat(gaussian(*near), gaussian(*far))


def twist(mesh: Float[Any, "rows columns 2"]) -> Any:
    """The share of a mesh's cells whose signed area lacks the commoner sign: 0 for a flat map, 0.5 for a bow tie."""
    falling, rising = mesh[1:, 1:] - mesh[:-1, :-1], mesh[:-1, 1:] - mesh[1:, :-1]
    areas = falling[..., 0] * rising[..., 1] - falling[..., 1] * rising[..., 0]
    commoner = namespace(areas).maximum((areas > 0).sum(), (areas < 0).sum())
    return (areas.size - commoner).astype(float) / areas.size
