"""The loop and the branch that models are written with, and versions of both that `jax.grad` can pass through."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.replaceable import replaceable


def _never(state: Any) -> bool:
    return False


@replaceable
def repeat[T](
    start: Any, stop: Any, update: Callable[[Any, T], T], state: T, done: Callable[[T], Any] = _never, most: Any = None
) -> T:
    """`state = update(t, state)` for t from `start` to `stop - 1`, or until `done(state)`.

    A gradient needs to know how long the loop can be. Where `stop` is traced, give an upper bound on it as `most`.
    """

    def unfinished(carry: tuple[Any, T]) -> Any:
        return (carry[0] < stop) & jnp.logical_not(done(carry[1]))

    first = jnp.asarray(start, jnp.int32)
    return jax.lax.while_loop(unfinished, lambda carry: (carry[0] + 1, update(*carry)), (first, state))[1]


def when[T](condition: Any, update: Callable[[T], T], value: T) -> T:
    """`update(value) if condition else value`, for a condition that may be traced."""
    if isinstance(condition, bool):
        return update(value) if condition else value
    return _branch(condition, update, value)


@replaceable
def _branch[T](condition: Any, update: Callable[[T], T], value: T) -> T:
    """A loop of at most one pass, since a `cond` would copy the arrays that pass through it."""
    return jax.lax.while_loop(lambda loop: loop[0], lambda loop: (False, update(loop[1])), (condition, value))[1]


def _differentiable_branch[T](condition: Any, update: Callable[[T], T], value: T) -> T:
    return jax.lax.cond(condition, lambda: update(value), lambda: value)


def _differentiable_repeat[T](
    start: Any, stop: Any, update: Callable[[Any, T], T], state: T, done: Callable[[T], Any] = _never, most: Any = None
) -> T:
    """The backward pass recomputes the steps in stretches, so that n steps store about `2 sqrt(n)` states."""
    end = stop if most is None else most
    if is_traced(start, end):
        return repeat.__wrapped__(start, stop, update, state, done)  # type: ignore[attr-defined]

    def scan(function: Callable[[T, Any], T], state: T, steps: Any) -> T:
        return jax.lax.scan(jax.checkpoint(lambda state, t: (function(state, t), None)), state, steps)[0]

    def step(state: T, t: Any) -> T:
        return when((t < stop) & jnp.logical_not(done(state)), lambda state: update(t, state), state)

    side = math.isqrt(max(int(end) - int(start), 0)) + 1
    stretches = int(start) + np.arange(side**2, dtype=np.int32).reshape(side, side)
    return scan(lambda state, steps: scan(step, state, steps), state, stretches)


DIFFERENTIABLE = {repeat: _differentiable_repeat, _branch: _differentiable_branch}
"""For `replacing`."""
