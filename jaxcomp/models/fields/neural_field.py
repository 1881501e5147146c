"""Amari's neural field."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.model import Goal, Model, Prepared
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.tuning import gaussian
from jaxcomp.data.dataset import Dataset
from jaxcomp.hints import get, one_kernel
from jaxcomp.models.fields.bumps import find_bumps
from jaxcomp.models.fields.inputs import finite_array
from jaxcomp.models.fields.lateral import Gaussian, MexicanHat, SparseHat, firing_rows

Field = tuple[Array, Array]
"""The potential and the lateral input."""

_BLOCK = 32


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

    def init(self, key: PRNGKeyArray, data: Array) -> NeuralFieldState:
        first = jnp.asarray(data[0] if self.moving else data, float)
        potential = jnp.full(first.shape, self.rest if self.start is None else self.start, float)
        return NeuralFieldState(potential, self._hat(first.shape)(self.fire(potential)), first)

    def draw(self, key: PRNGKeyArray, data: Array, t: Array) -> Array:
        if self.moving:
            share = (jnp.asarray(t, float) + 0.5) / jnp.asarray(jnp.maximum(self.steps, 1), float)
            data = get(data, jnp.minimum(share * len(data), len(data) - 1).astype(jnp.int32))
        if self.noise is None:
            return data
        return data + self.noise * jax.random.normal(jax.random.fold_in(key, t), data.shape)

    def step(self, state: NeuralFieldState, sample: Array, t: ArrayLike) -> NeuralFieldState:
        potential = self._relax(state.potential, state.lateral, sample)
        lateral = self._hat(potential.shape)(self.fire(potential))
        return NeuralFieldState(potential, lateral, jnp.asarray(sample, potential.dtype))

    def block(self, data: Array) -> int:
        return _BLOCK if self._is_sparse(data) else 1

    def advance(self, state: NeuralFieldState, key: PRNGKeyArray, data: Array, start: Array, stop: Array) -> Any:
        evolve = self._evolve_by_changes if self._is_sparse(data) else self._evolve
        potential, lateral = evolve((state.potential, state.lateral), key, data, start, stop)
        return NeuralFieldState(
            potential, lateral, jnp.where(stop > start, self.draw(key, data, stop - 1), state.input)
        )

    def score(self, state: NeuralFieldState, data: Any, encoding: None) -> dict[str, Any]:
        spacing = self.size / max(state.potential.shape)
        bumps = find_bumps(np.asarray(state.potential), self.wrap)
        widths, places = bumps.widths * spacing, (bumps.centers[:, ::-1] + 0.5) * spacing
        residual = np.abs(self._velocity(state.potential, state.lateral, state.input)).max()
        highest = places[0] if len(places) else np.full(state.potential.ndim, np.nan)
        return {
            "bumps": len(widths),
            "bump_width": widths[0] if len(widths) else 0.0,
            **dict(zip(("bump_x", "bump_y"), highest, strict=False)),
            "peak": state.potential.max(),
            "residual": residual,
            "settled": residual <= self.tolerance,
            "bump_widths": widths,
            "bump_places": places,
        }

    def _is_sparse(self, data: Array) -> bool:
        return self.firing != "sigmoid" and SparseHat.suits(data.shape[self.moving :])

    def _velocity(self, potential: Array, lateral: Array, given: Array) -> Array:
        """tau du/dt."""
        return -potential + lateral + given + self.rest

    def _relax(self, potential: Array, lateral: Array, given: Array) -> Array:
        return potential + self.dt / self.tau * self._velocity(potential, lateral, given)

    def _hat(self, shape: tuple[int, ...]) -> MexicanHat:
        spacing = self.size / max(shape)
        area = spacing ** len(shape)
        return MexicanHat(
            Gaussian.of(shape, self.excitation * area, self.excitation_width / spacing, self.wrap),
            Gaussian.of(shape, self.inhibition * area, self.inhibition_width / spacing, self.wrap),
        )

    def _evolve(self, field: Field, key: PRNGKeyArray, data: Array, start: Array, stop: Array) -> Any:
        """`step`, with the kernel built once."""
        hat = self._hat(field[0].shape)

        def update(t: Array, field: Field) -> Field:
            potential = self._relax(*field, self.draw(key, data, t))
            return potential, hat(self.fire(potential))

        return jax.lax.fori_loop(start, stop, update, field)

    def _evolve_by_changes(self, field: Field, key: PRNGKeyArray, data: Array, start: Array, stop: Array) -> Any:
        """The lateral input is linear in the firing, so it is enough to pass on the changes, and most are 0."""
        hat = self._hat(field[0].shape)
        sparse = SparseHat.of(hat)

        def burst(carry: tuple[Array, Field], last: Array) -> tuple[Array, Field]:
            t, potential = _steps_while_few_change(self, sparse, carry[1], key, data, carry[0], last)
            return t, (potential, hat(self.fire(potential)))  # Summed afresh, so that rounding cannot pile up.

        def block(index: Array, field: Field) -> Field:
            first, last = index * _BLOCK, jnp.minimum((index + 1) * _BLOCK, stop)

            def step_by_step() -> Field:
                return jax.lax.while_loop(
                    lambda carry: carry[0] < last, lambda carry: burst(carry, last), (first, field)
                )[1]

            if self.moving or self.noise is not None:
                return step_by_step()
            # While the firing holds, each potential runs straight toward a fixed value. As f never falls, firing that
            # is the same at both ends of the block has held throughout.
            share = 1 - (1 - self.dt / self.tau) ** (last - first).astype(float)
            ahead = field[0] + share * self._velocity(*field, data)
            return jax.lax.cond(
                (self.fire(ahead) == self.fire(field[0])).all(), lambda: (ahead, field[1]), step_by_step
            )

        return jax.lax.fori_loop(start // _BLOCK, (stop + _BLOCK - 1) // _BLOCK, block, field)


@one_kernel
def _steps_while_few_change(
    model: NeuralField, hat: SparseHat, field: Field, key: PRNGKeyArray, data: Array, start: Array, stop: Array
) -> tuple[Array, Array]:
    """Step until `stop`, or until so many rows change that the full sum is faster. Return the step and potential."""

    def update(carry: tuple[Array, Field, Array]) -> tuple[Array, Field, Array]:
        t, (before, lateral), _ = carry
        potential = model._relax(before, lateral, model.draw(key, data, t))
        change = model.fire(potential) - model.fire(before)
        rows = firing_rows(change)
        are_few = 3 * rows.astype(jnp.int32).sum() <= len(rows)
        return t + 1, (potential, hat.add_to(lateral, change, rows & are_few)), are_few

    t, field, _ = jax.lax.while_loop(lambda carry: (carry[0] < stop) & carry[2], update, (start, field, jnp.bool(True)))
    return t, field[0]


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
