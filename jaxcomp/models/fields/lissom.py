"""RF-LISSOM: a cortical sheet that learns its afferent and its lateral connections."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.elements import entry
from jaxcomp.core.loops import repeat
from jaxcomp.core.model import Goal, Metrics, Model, Prepared
from jaxcomp.core.pytree import known_numbers, param, pytree
from jaxcomp.core.sampling import random_uniform
from jaxcomp.core.schedules import Scheduled, Staircase
from jaxcomp.core.tuning import gaussian
from jaxcomp.data.dataset import Dataset
from jaxcomp.models.fields.blobs import random_blobs
from jaxcomp.models.fields.gratings import orientation_scores
from jaxcomp.models.fields.inputs import check_sheet, finite_array
from jaxcomp.models.fields.photographs import Photographs, on_center_response
from jaxcomp.models.fields.projections import (
    AllAtOnce,
    Source,
    Weights,
    all_units,
    field_of,
    normalized,
    squared_offsets,
)

# The schedules of Topographica's small orientation model, as shares of its 10,000 inputs.
_STAGES = (0, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.325, 0.4, 1)
_THRESHOLD = Staircase((0.10, 0.11, 0.12, 0.15, 0.18, 0.20, 0.20, 0.21, 0.22, 0.23, 0.24), _STAGES)
_SATURATION = Staircase((0.65, 0.66, 0.67, 0.68, 0.70, 0.73, 0.76, 0.79, 0.82, 0.85, 0.88), _STAGES)
_SETTLING = Staircase((9, 10, 11, 12, 13), (0, 0.1, 0.25, 0.325, 0.4))
_AFFERENT_RATE = Staircase((0.959, 0.685, 0.548, 0.411, 0.2055), (0, 0.025, 0.1, 0.2, 1))
_EXCITATORY_RADIUS = Staircase((5, 3, 2.1, 1.5), _STAGES[:4])
_EXCITATORY_RATE = Staircase((2.55528, 29 * 0.12168, 13 * 0.06084, 9 * 0.06084), _STAGES[:4])
_RETINA_PER_BLOB = 36 * 36 / 2


@pytree
class LISSOMState:
    """Each unit's weights on the window around it are at least 0 and sum to 1.

    Attributes:
        afferent: From the retina.
        excitatory, inhibitory: From the sheet itself, centered on the unit.
        activity: The settled response to the last input.
        inputs_seen: Where the schedules stand.
    """

    afferent: Weights
    excitatory: Weights
    inhibitory: Weights
    activity: Float[Array, "rows columns"]
    inputs_seen: Int[Array, ""]


@pytree
class LISSOM(Model):
    """The receptive-field LISSOM model of Sirosh and Miikkulainen, which develops an orientation map.

        f(z) = clip((z - threshold) / (saturation - threshold), 0, 1)
        y(0) = f(A x);   y(s) = f(A x + excitation E y(s-1) - inhibition I y(s-1))
        w <- (w + a y pre) / sum(w + a y pre)     after settling, for A, E and I separately

    A rate is for a whole field: `a` is the rate over the number of connections in a full disc. Without data the model
    learns from oriented blobs. Given photographs, it learns from randomly turned patches of their on-center response.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.LISSOM(shape=(12, 12), steps=100))
    >>> run.state.afferent.shape, run.details["preference_map"].shape
    ((12, 12, 13, 13), (12, 12))
    """

    shape: tuple[int, ...] = param((48, 48), "rows and columns of units", static=True, at_least=2)
    magnification: int = param(2, "units for each retinal cell, along one axis", static=True, at_least=1)
    afferent_radius: float = param(6.5, "of a receptive field, in retinal cells", static=True, at_least=1)
    inhibitory_radius: float = param(11.0, "in units", static=True, at_least=0)
    excitatory_radius: Scheduled = param(_EXCITATORY_RADIUS, "in units", at_least=0)
    excitatory_limit: int = param(5, "the largest excitatory radius there is room for", static=True, at_least=0)
    excitation: float = param(0.9, "strength of the excitatory connections", at_least=0)
    inhibition: float = param(0.9, "strength of the inhibitory connections", at_least=0)
    threshold: Scheduled = param(_THRESHOLD, "input at which a unit begins to respond", at_least=0)
    saturation: Scheduled = param(_SATURATION, "input at which its response reaches 1", above=0)
    settling: Scheduled = param(_SETTLING, "settling steps for each input", at_least=0)
    afferent_rate: Scheduled = param(_AFFERENT_RATE, "learning rate of a receptive field", at_least=0)
    excitatory_rate: Scheduled = param(_EXCITATORY_RATE, "learning rate of an excitatory field", at_least=0)
    inhibitory_rate: Scheduled = param(1.80873, "learning rate of an inhibitory field", at_least=0)
    blobs: int | None = param(None, "in each input; by default 2 for 36x36 retinal cells", static=True, at_least=1)
    blob_length: float = param(7.0, "in retinal cells", above=0)
    blob_width: float = param(1.5, "in retinal cells", above=0)
    steps: int = param(10_000, "number of inputs", at_least=0)

    goals: ClassVar[dict[str, Goal]] = {"selectivity": "max", "neighbor_difference": "min", "active_share": None}

    def __post_init__(self) -> None:
        check_sheet(self)
        if (widest := max(known_numbers(self.excitatory_radius), default=0)) >= self.excitatory_limit + 1:
            raise ValueError(f"LISSOM: an excitatory_radius of {widest} needs excitatory_limit={math.floor(widest)}")
        low, high = known_numbers(self.threshold), known_numbers(self.saturation)
        if low and high and (low[0] >= high[0] or low[-1] >= high[-1]):
            raise ValueError(f"LISSOM: threshold must be below saturation, got {self.threshold} and {self.saturation}")

    @property
    def retina(self) -> tuple[int, int]:
        """The shape of one input: what the sheet covers, and a margin for the outer receptive fields."""
        rows, columns = (math.ceil(length / self.magnification) + self._window - 1 for length in self.shape)
        return rows, columns

    @property
    def grating_period(self) -> float:
        """Of the gratings that measure orientation: 10 retinal cells at the default radius."""
        return max(2, 10 * self.afferent_radius / 6.5)

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        dataset.refuse(self, "validation", "labels", "sample_weight", "scale")
        return Prepared(self, None if dataset.data is None else dataset.shared(_retinal_images))

    def init(self, key: PRNGKeyArray, data: Photographs | None = None) -> LISSOMState:
        """Uniform noise under a Gaussian as wide as the radius, cut to the disc."""
        units = math.prod(self.shape)

        def start(first: int, size: int, radius: ArrayLike, squared: Any, inside: Any) -> Weights:
            def field(row: Array, column: Array) -> Array:
                places = jnp.arange(size * size, dtype=jnp.int32).reshape(size, size)
                noise = 1 - random_uniform(key, 3 * (places * units + row * self.shape[1] + column) + first)
                envelope = gaussian(squared(row, column), jnp.maximum(radius, 1))
                is_connected = squared(row, column) <= jnp.square(radius)
                weights = jnp.where(is_connected, noise * envelope * inside(row, column), 0)
                return weights / weights.sum()  # `normalized` would take a second longer to compile.

            return all_units(field, self.shape)

        def lateral(first: int, reach: int, radius: ArrayLike) -> Weights:
            size = 2 * reach + 1
            sheet = Source(jnp.pad(jnp.ones(self.shape, float), reach), size)
            return start(first, size, radius, lambda *_: squared_offsets(size), sheet.window)

        return LISSOMState(
            start(0, self._window, self.afferent_radius, self._afferent_offsets, lambda *_: 1),
            lateral(1, self.excitatory_limit, self.at(self.excitatory_radius, 0)),
            lateral(2, math.floor(self.inhibitory_radius), self.inhibitory_radius),
            jnp.zeros(self.shape, float),
            jnp.int32(0),
        )

    def draw(self, key: PRNGKeyArray, data: Photographs | None, t: Array) -> Float[Array, "height width"]:
        if data is not None:
            return data.glance(
                key, t, t, jnp.indices(self.retina, float) - jnp.array(self.retina, float)[:, None, None] / 2
            )
        count = self.blobs or max(1, round(math.prod(self.retina) / _RETINA_PER_BLOB))
        return random_blobs(key, t, self.retina, count, self.blob_length, self.blob_width, 2.2 * self.afferent_radius)

    def step(self, state: LISSOMState, sample: Array, t: ArrayLike) -> LISSOMState:
        return self.learn(state, sample, self.settle(state, sample, t), t)

    def fire(self, total: Array, t: ArrayLike) -> Array:
        """f(z)."""
        threshold = self.at(self.threshold, t)
        return jnp.clip((total - threshold) / jnp.maximum(self.at(self.saturation, t) - threshold, 1e-6), 0, 1)

    def settle(self, state: LISSOMState, image: Array, t: ArrayLike) -> Float[Array, "rows columns"]:
        """The sheet's response to one retinal image, with the schedules at step `t`."""
        retina, silence, everyone = self._seen(image), jnp.zeros_like(state.activity), jnp.ones(self.shape, bool)
        drive = self._visit(everyone).replace(silence, lambda _, *unit: retina.weighted_sum(state.afferent, *unit))

        def update(_: Array, activity: Array) -> Array:
            near, far = Source.around(activity, state.excitatory), Source.around(activity, state.inhibitory)

            def lateral(_: Array, *unit: Array) -> Array:
                excitation = self.excitation * near.weighted_sum(state.excitatory, *unit)
                return excitation - self.inhibition * far.weighted_sum(state.inhibitory, *unit)

            return self.fire(drive + self._visit(self._may_fire(drive, activity, t)).replace(silence, lateral), t)

        rounds, known = jnp.round(self.at(self.settling, t)).astype(jnp.int32), known_numbers(self.settling)
        most = round(max(known)) if known and not is_traced(self.settling) else None
        return repeat(0, rounds, update, self.fire(drive, t), most=most)

    def learn(self, state: LISSOMState, image: Array, activity: Array, t: ArrayLike) -> LISSOMState:
        """Normalized Hebbian learning in all three projections, from the settled response to an image."""

        def hebbian(source: Source, rate: Scheduled, disc: Any, kept: Any = None) -> Any:
            whole_rate = self.at(rate, t)

            def learn(weights: Weights, row: Array, column: Array) -> Array:
                connected = disc(row, column)
                gain = whole_rate / connected.sum() * entry(activity, row, column)
                grown = field_of(weights, row, column) + gain * source.window(row, column) * connected
                return normalized(grown if kept is None else grown * kept)

            return learn

        near, next_near = (_disc(state.excitatory, self.at(self.excitatory_radius, now)) for now in (t, t + 1))
        far = _disc(state.inhibitory, self.inhibitory_radius)
        afferent = hebbian(self._seen(image), self.afferent_rate, self._afferent_disc)
        excitatory = hebbian(
            Source.around(activity, state.excitatory), self.excitatory_rate, lambda *_: near, next_near
        )
        inhibitory = hebbian(Source.around(activity, state.inhibitory), self.inhibitory_rate, lambda *_: far)
        # A silent unit learns nothing, but it too is renormalized when the excitatory radius shrinks.
        learners = self._visit((activity != 0) | (near != next_near).any())
        return LISSOMState(
            learners.replace(state.afferent, afferent),
            learners.replace(state.excitatory, excitatory),
            learners.replace(state.inhibitory, inhibitory),
            activity,
            jnp.asarray(t + 1, jnp.int32),
        )

    def predict(
        self, state: LISSOMState, x: Float[Array, "images height width"]
    ) -> Float[Array, "images rows columns"]:
        """The settled response to each retinal image."""
        return jax.lax.map(lambda image: self.settle(state, image, state.inputs_seen), x)

    def measure(self, state: LISSOMState, data: Any) -> Metrics:
        scores = orientation_scores(jnp.asarray(state.afferent), self.grating_period)
        return scores | {"active_share": jnp.mean(state.activity > 0, dtype=float)}

    def answer(self, state: LISSOMState, x: Any, encoding: None) -> Any:
        images: Any = x if is_traced(x) else finite_array(x, "the input")
        if images.shape[-2:] != self.retina:
            raise ValueError(f"the retina has shape {self.retina}, but the input has shape {images.shape}")
        return self.predict(state, images.reshape(-1, *self.retina)).reshape(*images.shape[:-2], *self.shape)

    def _visit(self, chosen: Bool[Array, "rows columns"]) -> AllAtOnce:
        """The means to compute new values for the chosen units."""
        return AllAtOnce(chosen)

    def _may_fire(self, drive: Array, activity: Array, t: ArrayLike) -> Bool[Array, "rows columns"]:
        """The units whose lateral input has to be summed."""
        return jnp.ones(self.shape, bool)

    @property
    def _window(self) -> int:
        """The side of a square of retinal cells that holds the disc of every unit over its middle cell."""
        return 2 * math.floor(self.afferent_radius + 0.5 - 0.5 / self.magnification) + 1

    def _seen(self, image: Array) -> Source:
        return Source(jnp.asarray(image, float), self._window, self.magnification)

    def _afferent_offsets(self, row: Array, column: Array) -> Array:
        parts = (jax.lax.rem(index, jnp.int32(self.magnification)).astype(float) for index in (row, column))
        return squared_offsets(self._window, *((part + 0.5) / self.magnification - 0.5 for part in parts))

    def _afferent_disc(self, row: Array, column: Array) -> Array:
        return (self._afferent_offsets(row, column) <= self.afferent_radius**2).astype(float)


def _disc(weights: Weights, radius: ArrayLike) -> Array:
    return (squared_offsets(weights.shape[-1]) <= jnp.square(radius)).astype(float)


def _retinal_images(dataset: Dataset) -> Photographs:
    return Photographs.of(dataset.data, on_center_response)
