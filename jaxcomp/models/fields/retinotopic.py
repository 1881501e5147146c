"""A map in which every column looks at its own part of the scene, and many win at once."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.model import Goal, Metrics, Model, Prepared, compiled
from jaxcomp.core.pytree import param, pytree
from jaxcomp.data.dataset import Dataset
from jaxcomp.models.fields.bumps import find_bumps
from jaxcomp.models.fields.gratings import coherence, orientation_scores
from jaxcomp.models.fields.inputs import check_sheet
from jaxcomp.models.fields.lateral import Gaussian, MexicanHat
from jaxcomp.models.fields.photographs import BLUR_LEVELS, Photographs, blur_levels

Patches = Float[Array, "rows columns patch patch"]

_FAINTEST = 1e-3  # In standard deviations of a photograph. Less contrast is rounding, and is not blown up to length 1.


@pytree
class RetinotopicState:
    """
    Attributes:
        weights: Each column's prototype, with mean 0 and length 1.
        activity: The field's firing at the last fixation.
    """

    weights: Patches
    activity: Float[Array, "rows columns"]


@pytree
class RetinotopicMap(Model):
    """Columns that learn prototypes of their own patches of photographs. A reconstruction, not a published model.

        input = relu(w . patch)                     the patch has mean 0 and length 1
        du/dt = -u + excitation G_e f(u) - inhibition G_i f(u) + input,   f = clip(u, 0, 1)
        w += rate (G_e f(u)) (patch - w),  renormalized

    The Gaussians G sum to 1. Inhibition has a short range, so many bumps coexist, and no parameter changes with time.
    Patches are small and sharp at the center of gaze, and large and blurred in the periphery.

    >>> import jaxcomp as jc
    >>> photograph = np.random.default_rng(0).random((64, 64))
    >>> jc.fit(jc.RetinotopicMap(shape=(8, 8), steps=20), [photograph]).state.weights.shape
    (8, 8, 7, 7)
    """

    shape: tuple[int, ...] = param((32, 32), "rows and columns of the map", static=True, at_least=2)
    patch: int = param(7, "samples along a side of a column's patch", static=True, at_least=2)
    spacing: float = param(1.0, "pixels between samples at the center of gaze", above=0)
    growth: float = param(2.0, "spacing grows by exp(growth) from the center to an edge", at_least=0, at_most=8)
    excitation: float = param(2.0, "sum of the excitatory Gaussian", at_least=0)
    excitation_width: float = param(1.5, "its standard deviation, in columns", above=0)
    inhibition: float = param(3.0, "sum of the inhibitory Gaussian", at_least=0)
    inhibition_width: float = param(4.0, "its standard deviation, in columns", above=0)
    settling: int = param(30, "Euler steps for each fixation", at_least=1)
    dt: float = param(0.2, "length of one, in time constants", above=0, at_most=1)
    rate: float = param(0.1, "learning rate", at_least=0, at_most=1)
    fixations: int = param(10, "for each showing of a photograph", at_least=1)
    steps: int = param(3000, "number of fixations in all", at_least=0)

    goals: ClassVar[dict[str, Goal]] = {
        "coherence": "max",
        "selectivity": "max",
        "neighbor_similarity": "max",
        "neighbor_difference": "min",
        **dict.fromkeys(("distant_similarity", "bumps")),
    }

    def __post_init__(self) -> None:
        check_sheet(self)

    @property
    def grating_period(self) -> float:
        """Of the gratings that measure orientation, in samples: one light and one dark stripe fill a patch."""
        return 1.5 * self.patch

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        dataset.refuse(self, "validation", "labels", "sample_weight", "scale")
        if dataset.data is None:
            raise ValueError("RetinotopicMap needs photographs as its data")
        return Prepared(self, dataset.shared(_blurred_images))

    def layout(self) -> tuple[Float[Array, "2 rows columns"], Float[Array, "rows columns"]]:
        """Where each column looks, in pixels down and right of the gaze, and the pixels between its samples.

        The patches of neighbors lie about one sample apart, wherever they are.
        """
        places = jnp.indices(self.shape, float) - (jnp.array(self.shape, float)[:, None, None] - 1) / 2
        exponent = jnp.maximum(self.growth * jnp.hypot(*places) / (max(self.shape) / 2), 1e-6)
        return places * (self.spacing * jnp.expm1(exponent) / exponent)[None], self.spacing * jnp.exp(exponent)

    def init(self, key: PRNGKeyArray, data: Photographs | None = None) -> RetinotopicState:
        noise = jax.random.normal(key, (math.prod(self.shape) * self.patch**2,))
        weights = _contrast(noise.reshape(*self.shape, self.patch, self.patch))
        return RetinotopicState(weights, jnp.zeros(self.shape, float))

    def draw(self, key: PRNGKeyArray, data: Photographs, t: Array) -> Patches:
        return data.glance(key, t // self.fixations, t, *self._sampling())

    def step(self, state: RetinotopicState, sample: Patches, t: ArrayLike) -> RetinotopicState:
        patches = _contrast(sample)
        activity = self._settle(state.weights, patches)
        pull = self.rate * self._gaussian(1.0, self.excitation_width)(activity)[..., None, None]
        return RetinotopicState(_contrast(state.weights + pull * (patches - state.weights)), activity)

    def predict(self, state: RetinotopicState, x: Photographs) -> Float[Array, "photographs rows columns"]:
        """The field's firing for each photograph, upright, with the gaze on its center."""

        def respond(photograph: Array) -> Array:
            patches = x.view(photograph, jnp.full(2, 0.5), 0.0, *self._sampling())
            return self._settle(state.weights, _contrast(patches))

        return jax.lax.map(respond, jnp.arange(len(x.frames), dtype=jnp.int32))

    def answer(self, state: RetinotopicState, x: Any, encoding: None) -> np.ndarray:
        if is_traced(x):
            raise ValueError("photographs are filtered on the host, so RetinotopicMap has no compiled function of them")
        return np.concatenate([compiled(self, "predict")(state, one) for one in Photographs.each_of(x, blur_levels)])

    def measure(self, state: RetinotopicState, data: Any) -> Metrics:
        weights = jnp.asarray(state.weights).reshape(*self.shape, -1)

        def similarity(offset: Array) -> Array:
            """The mean product of the prototypes of two columns that lie so far apart along either axis."""
            total, pairs = jnp.zeros(()), jnp.zeros((), int)
            for sheet in (weights, weights.swapaxes(0, 1)):
                has_partner = (jnp.arange(len(sheet), dtype=jnp.int32) >= offset)[:, None, None]
                total += jnp.where(has_partner, sheet * jnp.roll(sheet, offset, 0), 0).sum()
                pairs += has_partner.sum() * sheet.shape[1]
            return total / jnp.asarray(pairs, float)

        by_distance = jax.lax.map(similarity, jnp.arange(min(max(self.shape), 17), dtype=jnp.int32))
        return orientation_scores(jnp.asarray(state.weights), self.grating_period) | {
            "coherence": coherence(state.weights).mean(),
            "neighbor_similarity": by_distance[1],
            "distant_similarity": by_distance[min(10, len(by_distance) - 1)],
            "bumps": jnp.count_nonzero(find_bumps(jnp.asarray(state.activity)).peaks),
            "similarity_by_distance": by_distance,
        }

    def _settle(self, weights: Patches, patches: Patches) -> Float[Array, "rows columns"]:
        tuning = jax.nn.relu((weights * patches).sum((-2, -1)))
        near, far = (self.excitation, self.excitation_width), (self.inhibition, self.inhibition_width)
        hat = MexicanHat(self._gaussian(*near), self._gaussian(*far))

        def relax(_: Array, potential: Array) -> Array:
            return potential + self.dt * (-potential + hat(jnp.clip(potential, 0, 1)) + tuning)

        return jnp.clip(jax.lax.fori_loop(0, self.settling, relax, jnp.zeros_like(tuning)), 0, 1)

    def _gaussian(self, total: float, width: float) -> Gaussian:
        """A Gaussian that sums to `total` around the middle of the map."""
        offsets = (jnp.arange(length, dtype=float) - length // 2 for length in self.shape)
        sums = (jnp.exp(-0.5 * jnp.square(offset / width)).sum() for offset in offsets)
        return Gaussian.of(self.shape, total / math.prod(sums), width)

    def _sampling(self) -> tuple[Float[Array, "2 rows columns patch patch"], Array]:
        """The offset of each sample from the gaze, and the level of blur that suits it."""
        centers, spacing = (part[..., None, None] for part in self.layout())
        grid = jnp.indices((self.patch, self.patch), float)[:, None, None] - (self.patch - 1) / 2
        level = jnp.clip(jnp.round(jnp.log2(spacing)), 0, BLUR_LEVELS - 1).astype(jnp.int32)
        return centers + spacing[None] * grid, level


def _contrast(patches: Patches) -> Patches:
    """With mean 0 and length 1."""
    centered = patches - patches.mean((-2, -1), keepdims=True)
    return centered * jax.lax.rsqrt(jnp.maximum(jnp.square(centered).sum((-2, -1), keepdims=True), _FAINTEST**2))


def _blurred_images(dataset: Dataset) -> Photographs:
    return Photographs.of(dataset.data, blur_levels)
