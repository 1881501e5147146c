"""Values that change over a run's progress, from 0 at its first step to 1 at its last."""

import itertools
import math
from typing import Any, Protocol, runtime_checkable

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

from jaxcomp.core.pytree import param, pytree


@runtime_checkable
class Schedule(Protocol):
    """Any function of progress. Make it a `pytree`, and its numbers can be swept."""

    def __call__(self, progress: Array, /) -> Array: ...


type Scheduled = float | Schedule
"""A schedule, or a plain number as a constant."""


@pytree
class Linear:
    """`start + (end - start) progress`.

    >>> float(Linear(5, 1)(0.25))
    4.0
    """

    start: float = param(help="value at the first step")
    end: float = param(help="value at the last step")

    def __call__(self, progress: Array) -> Array:
        return self.start * (1 - progress) + self.end * progress


@pytree
class Exponential:
    """`start (end / start) ** progress`: the same factor at every step.

    >>> float(Exponential(8, 2)(0.5))
    4.0
    """

    start: float = param(help="value at the first step", above=0)
    end: float = param(help="value at the last step", above=0)

    def __call__(self, progress: Array) -> Array:
        return self.start * jnp.exp(progress * jnp.log(self.end / self.start))


@pytree
class Inverse:
    """Linear in `1 / value`: a fast fall, then a long tail.

    >>> float(Inverse(1, 1 / 3)(0.5))
    0.5
    """

    start: float = param(help="value at the first step", above=0)
    end: float = param(help="value at the last step", above=0)

    def __call__(self, progress: Array) -> Array:
        return 1 / ((1 - progress) / self.start + progress / self.end)


@pytree
class Staircase:
    """Holds each value from its share of the run until the next.

    >>> stairs = Staircase(values=(5, 3, 1), since=(0, 0.1, 0.5))
    >>> float(stairs(0.05)), float(stairs(0.1)), float(stairs(1.0))
    (5.0, 3.0, 1.0)
    """

    values: tuple[float, ...] = param(help="the values, in order")
    since: tuple[float, ...] = param(help="the progress at which each begins, rising from 0", static=True)

    def __post_init__(self) -> None:
        for name in ("values", "since"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if len(self.values) != len(self.since) or not all(map(math.isfinite, self.values)):
            raise ValueError(f"Staircase needs a finite value for each of {self.since}, got {self.values}")
        if self.since[:1] != (0,) or not all(early < late <= 1 for early, late in itertools.pairwise(self.since)):
            raise ValueError(f"Staircase: since must rise from 0 to at most 1, got {self.since}")

    def __call__(self, progress: Array) -> Array:
        value = jnp.asarray(self.values[0], float)
        for later, since in zip(self.values[1:], self.since[1:], strict=True):
            value = jnp.where(progress >= since, later, value)
        return value


def progress_at(t: ArrayLike, steps: ArrayLike) -> Array:
    """How far step `t` is through a run: 0 at the first step, 1 at the last and beyond."""
    last = jnp.maximum(jnp.asarray(steps, float) - 1, 1)
    return jnp.minimum(jnp.asarray(t, float) / last, 1)


def counts_steps(schedule: object) -> bool:
    """optax's schedules are functions of the step. Any other is a function of the progress."""
    return (getattr(schedule, "__module__", None) or "").partition(".")[0] == "optax"


def evaluate(value: Scheduled, progress: Array, t: Any = None) -> Array:
    """A schedule's or a constant's value at step `t`, with the shape and dtype of `progress`."""
    result = value(jnp.asarray(t) if counts_steps(value) else progress) if callable(value) else value
    return jnp.broadcast_to(jnp.asarray(result, progress.dtype), progress.shape)
