"""Amari's neural field."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.elements import get
from jaxcomp.core.model import Goal, Metrics, Model, Prepared
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.tuning import gaussian
from jaxcomp.data.dataset import Dataset
from jaxcomp.models.fields.bumps import find_bumps
from jaxcomp.models.fields.inputs import finite_array


@pytree
class NeuralFieldState:
    """
    Attributes:
        potential: u.
        lateral: What each unit receives from the firing of all units at this potential.
        input: The input of the last step, with its noise.
    """

    potential: Float[Array, "*shape"]
    lateral: Float[Array, "*shape"]
    input: Float[Array, "*shape"]


@pytree
class NeuralField(Model):
    """A line or sheet of units that compete through near excitation and far inhibition (Amari, 1977).

        tau du/dt = -u + integral w(|x - y|) f(u(y)) dy + input(x) + rest
        w(r) = excitation exp(-r^2 / (2 excitation_width^2)) - inhibition exp(-r^2 / (2 inhibition_width^2))

    The data is the input, a 1-D or 2-D array with a value for each unit, and it sets the field's shape. With `moving`
    it has a leading axis of frames, which share the run evenly. With a `start`, the data may be None.

    >>> import jaxcomp as jc
    >>> field = jc.NeuralField()
    >>> x = field.positions(160)
    >>> run = jc.fit(field, 0.5 * jc.tuned_input(x, 5.0, width=1))
    >>> run.metrics["bumps"], round(run.metrics["bump_x"], 2), run.metrics["settled"]
    (1, 5.0, True)
    """

    excitation: float = param(2.0, "height of the excitatory Gaussian", at_least=0)
    excitation_width: float = param(1.0, "its standard deviation", above=0)
    inhibition: float = param(1.0, "height of the inhibitory Gaussian", at_least=0)
    inhibition_width: float = param(2.0, "its standard deviation", above=0)
    rest: float = param(-0.4, "the potential of a silent field without input")
    firing: str = param("step", "the firing function f", choices=("step", "relu", "clip", "sigmoid"))
    slope: float = param(1.0, "f is applied to slope times the potential", above=0)
    size: float = param(16.0, "length of the longest side, in the unit of the widths", above=0)
    wrap: bool = param(False, "join opposite edges")
    moving: bool = param(False, "the input's first axis is time")
    noise: float | None = param(None, "standard deviation of the noise added to the input at each step", at_least=0)
    start: Any = param(None, "the potential at the start; by default, rest")
    tau: float = param(1.0, "time constant", above=0)
    dt: float = param(0.1, "length of one Euler step", above=0)
    steps: int = param(500, "number of steps", at_least=0)
    tolerance: float = param(1e-3, "the field has settled when no |tau du/dt| is larger", at_least=0)

    goals: ClassVar[dict[str, Goal]] = {
        "residual": "min",
        **dict.fromkeys(("settled", "bumps", "bump_width", "bump_x", "bump_y", "peak")),
    }

    def __post_init__(self) -> None:
        if isinstance(self.dt, float) and isinstance(self.tau, float) and self.dt > self.tau:
            raise ValueError(f"NeuralField: dt must be at most tau, got dt={self.dt} and tau={self.tau}")
        if isinstance(self.start, list | tuple):
            object.__setattr__(self, "start", finite_array(self.start, "start"))

    def positions(self, shape: int | tuple[int, ...]) -> np.ndarray:
        """Where the units lie: x for a line, as (units,); x and y for a sheet, as (rows, columns, 2)."""
        lengths = tuple(np.atleast_1d(shape).tolist())
        places = (np.moveaxis(np.indices(lengths)[::-1], 0, -1) + 0.5) * self.size / max(lengths)
        return places[:, 0] if len(lengths) == 1 else places

    def kernel(self, distance: ArrayLike) -> Array:
        """w(r)."""
        squared = jnp.square(distance)
        near, far = gaussian(squared, self.excitation_width), gaussian(squared, self.inhibition_width)
        return self.excitation * near - self.inhibition * far

    def fire(self, potential: ArrayLike) -> Array:
        """f(u). The step is 1 above 0; clip is relu, cut off at 1."""
        if self.firing == "step":
            return jnp.greater(potential, 0).astype(float)
        scaled = jnp.multiply(self.slope, potential)
        if self.firing == "sigmoid":
            return jax.nn.sigmoid(scaled)
        return jnp.clip(scaled, 0, 1 if self.firing == "clip" else None)

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        dataset.refuse(self, "validation", "labels", "sample_weight", "scale")
        start = _checked_start(self.start)
        if dataset.data is not None:
            given = dataset.shared(_checked_input)
        elif np.ndim(start):
            given = dataset.shared(_no_input, (1,) * self.moving + np.shape(start))
        else:
            raise ValueError("NeuralField needs an input as its data, or an array as its start, to know its shape")
        shape = given.shape[self.moving :]
        if len(shape) not in (1, 2):
            advice = "after the axis of frames" if self.moving else "(for frames, set moving=True)"
            raise ValueError(f"a field's input has 1 or 2 axes {advice}; got shape {given.shape}")
        if np.ndim(start) and np.shape(start) != shape:
            raise ValueError(f"start has shape {np.shape(start)}, but the input has shape {shape}")
        return Prepared(self if start is self.start else dataclasses.replace(self, start=start), given, settings=self)

    def lateral(self, firing: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        """The integral of `w(|x - y|) f(u(y))` over y, for each x, as a convolution by Fourier transform."""
        # A bounded axis is half of a ring whose other half is silent.
        periods = [length if self.wrap else 2 * length for length in firing.shape]
        around = (
            jnp.minimum(steps, period - steps)
            for steps, period in zip(jnp.indices(periods, float), periods, strict=True)
        )
        spacing = self.size / max(firing.shape)
        weights = self.kernel(spacing * jnp.sqrt(sum(steps**2 for steps in around))) * spacing**firing.ndim
        axes = range(firing.ndim)
        whole = jnp.fft.irfftn(jnp.fft.rfftn(firing, periods, axes) * jnp.fft.rfftn(weights), periods, axes)
        return whole[tuple(map(slice, firing.shape))]

    def velocity(self, potential: Array, lateral: Array, given: Array) -> Array:
        """tau du/dt."""
        return -potential + lateral + given + self.rest

    def relaxed(self, potential: Array, lateral: Array, given: Array) -> Array:
        """The potential after one Euler step."""
        return potential + self.dt / self.tau * self.velocity(potential, lateral, given)

    def init(self, key: PRNGKeyArray, data: Array) -> NeuralFieldState:
        first = jnp.asarray(data[0] if self.moving else data, float)
        potential = jnp.full(first.shape, self.rest if self.start is None else self.start, float)
        return NeuralFieldState(potential, self.lateral(self.fire(potential)), first)

    def draw(self, key: PRNGKeyArray, data: Array, t: Array) -> Array:
        if self.moving:
            share = (jnp.asarray(t, float) + 0.5) / jnp.asarray(jnp.maximum(self.steps, 1), float)
            data = get(data, jnp.minimum(share * len(data), len(data) - 1).astype(jnp.int32))
        if self.noise is None:
            return data
        return data + self.noise * jax.random.normal(jax.random.fold_in(key, t), data.shape)

    def step(self, state: NeuralFieldState, sample: Array, t: ArrayLike) -> NeuralFieldState:
        potential = self.relaxed(state.potential, state.lateral, sample)
        return NeuralFieldState(potential, self.lateral(self.fire(potential)), jnp.asarray(sample, potential.dtype))

    def measure(self, state: NeuralFieldState, data: Any) -> Metrics:
        """The arrays have an entry for each unit, which is 0 unless it is the first unit of a bump."""
        spacing, bumps = self.size / max(state.potential.shape), find_bumps(jnp.asarray(state.potential), self.wrap)
        widths, places = bumps.widths * spacing, (bumps.centers[:, ::-1] + 0.5) * spacing
        highest, count = bumps.peaks.argmax(), jnp.count_nonzero(bumps.peaks)
        residual = jnp.abs(self.velocity(state.potential, state.lateral, state.input)).max()
        return {
            "bumps": count,
            "bump_width": widths[highest],
            **dict(zip(("bump_x", "bump_y"), jnp.where(count > 0, places[highest], jnp.nan), strict=False)),
            "peak": jnp.max(state.potential),
            "residual": residual,
            "settled": residual <= self.tolerance,
            "bump_peaks": bumps.peaks,
            "bump_widths": widths,
            "bump_places": jnp.where(bumps.peaks[:, None] > 0, places, 0),
        }

    def report(self, state: NeuralFieldState, measured: Metrics, encoding: None) -> tuple[NeuralFieldState, Metrics]:
        """A run lists its bumps from the highest to the lowest."""
        peaks = measured.get("bump_peaks", np.empty(0))
        order = np.flatnonzero(peaks)[np.argsort(-peaks[peaks != 0], kind="stable")]
        listed = {"bump_peaks", "bump_widths", "bump_places"}
        return state, {name: value[order] if name in listed else value for name, value in measured.items()}


def _checked_start(start: Any) -> Any:
    if isinstance(start, str):
        raise ValueError(f"NeuralField: start must be a number or an array of potentials, got {start!r}")
    if start is None or isinstance(start, float):
        return start
    return finite_array(start, "start") if np.ndim(start) else float(start)


def _checked_input(dataset: Dataset) -> np.ndarray:
    return finite_array(dataset.data, "the input")


def _no_input(dataset: Dataset, shape: tuple[int, ...]) -> np.ndarray:
    return finite_array(np.zeros(shape), "the input")
