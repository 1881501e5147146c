"""LISSOM's fast paths. Few units fire for any one input, so a CPU visits only those."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxcomp.core.arrays import is_traced
from jaxcomp.core.elements import get, put
from jaxcomp.core.model import with_array_leaves
from jaxcomp.fast.loop import each_sample
from jaxcomp.fast.registry import fast_path
from jaxcomp.hints import as_kernel
from jaxcomp.host.pages import map_pages
from jaxcomp.models.fields.lissom import LISSOM, LISSOMState

_PAGE_IMAGES = 8


def _fits_one_kernel(model: LISSOM, data: Any) -> bool:
    """Sums over very large windows gain nothing from one kernel."""
    return max(model.afferent_radius + 1, model.inhibitory_radius, model.excitatory_limit) < 31


@fast_path()
class PagedLISSOM(LISSOM):
    """On the host, images go through compiled code a few at a time, so that no number of them compiles again."""

    def predict(self, state: LISSOMState, x: Any) -> Any:
        if is_traced(self, state, x):
            return super().predict(state, x)
        return map_pages(
            functools.partial(_predict, *jax.device_put((with_array_leaves(self), state))), _PAGE_IMAGES, x
        )


@fast_path("init", "step", "settle", "learn", "fire", cpu_only=True)
class SparseLISSOM(LISSOM):
    """It relies on the model's own rules, under which each unit's weights are positive and sum to 1."""

    def _visit(self, chosen: Bool[Array, "rows columns"]) -> Any:
        return _OneByOne(chosen)

    def _may_fire(self, drive: Array, activity: Array, t: ArrayLike) -> Bool[Array, "rows columns"]:
        """No unit gets more excitation than from the most active one within its reach."""
        reach = self.at(self.excitatory_radius, t).astype(jnp.int32)
        most = self.excitation * jax.lax.fori_loop(jnp.int32(0), reach, _widen, activity)
        return drive + most > self.at(self.threshold, t)


@fast_path("init", "step", "settle", "learn", "fire", "done", cpu_only=True, suits=_fits_one_kernel)
class KernelLISSOM(LISSOM):
    def advance(self, state: LISSOMState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> LISSOMState:
        return each_sample(self.step, state, lambda t: (self.draw(key, data, t), t), start, stop)


@jax.jit
def _predict(model: LISSOM, state: LISSOMState, images: Array) -> Array:
    respond = functools.partial(LISSOM.predict, model, state, images)
    return as_kernel(respond) if isinstance(model, KernelLISSOM) else respond()


def _widen(_: Array, activity: Array) -> Array:
    """The largest activity in the 3x3 units around each."""
    padded = jnp.pad(activity, 1)
    columns = jnp.maximum(jnp.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return jnp.maximum(jnp.maximum(columns[:, :-2], columns[:, 1:-1]), columns[:, 2:])


class _OneByOne:
    """The same as `AllAtOnce`, as a loop over the chosen units alone."""

    def __init__(self, chosen: Bool[Array, "rows columns"]) -> None:
        flags = chosen.reshape(-1).astype(jnp.int32)

        def append(unit: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            units, count = carry
            return put(units, count, unit), count + get(flags, unit)

        none = jnp.int32(0)
        self._units, self._count = jax.lax.fori_loop(none, jnp.int32(flags.size), append, (jnp.zeros_like(flags), none))

    def replace(self, values: Array, function: Callable[[Array, Array, Array], Array]) -> Array:
        columns = jnp.int32(values.shape[1])

        def visit(index: Array, flat: Array) -> Array:
            unit = get(self._units, index)
            row, column = jax.lax.div(unit, columns), jax.lax.rem(unit, columns)
            return put(flat, unit, function(flat.reshape(values.shape), row, column))

        flat = values.reshape(-1, *values.shape[2:])
        return jax.lax.fori_loop(jnp.int32(0), self._count, visit, flat).reshape(values.shape)
