"""The fast paths of the online maps, and the search that all prototype models share."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import is_traced, next_power_of_2
from jaxcomp.core.model import Metrics, compiled
from jaxcomp.core.rows import Rows, as_rows
from jaxcomp.data.stream import Stream
from jaxcomp.fast.online import block_steps, learn_online
from jaxcomp.fast.registry import fast_path, is_users
from jaxcomp.host.pages import page_rows
from jaxcomp.models.growing.grid import GridState, GrowingGrid, positions
from jaxcomp.models.maps import LVQ, SOM, Competitive
from jaxcomp.models.maps.lvq import LVQState
from jaxcomp.models.maps.prototypes import PrototypeModel, PrototypeState
from jaxcomp.search.nearest import Nearest, nearest_in_pages


def may_draw_nan(model: Any, data: Any) -> bool:
    return not as_rows(data).complete or is_users(model, "draw")


def has_many_rows(model: Any, data: Any) -> bool:
    """Whether the rows fill more than one page, so that threads can share them."""
    return isinstance(data, Stream) or (isinstance(data, Rows) and len(data.x) > page_rows(data.x))


def _block(model: Any, data: Any) -> int:
    return block_steps(as_rows(data).x.shape[1])


@fast_path()
class PagedSearch(PrototypeModel):
    """On the host, rows are searched in pages."""

    def nearest(self, state: Any, rows: Rows, count: int = 1) -> Nearest:
        if is_traced(self, state, rows):
            return super().nearest(state, rows, count)
        # A few padded sizes serve a growing network through its whole history.
        room = min(next_power_of_2(max(len(state.weights), 256)), getattr(self, "max_units", 0))
        return nearest_in_pages(state.weights, rows.x, count, self.distance, self.live(state), not rows.complete, room)


@fast_path("nearest", on_host=("measure",), suits=has_many_rows, cpu_only=True)
class PagedMeasure(PrototypeModel):
    """The search runs on the host, and the rest of `measure` is compiled."""

    def measure(self, state: Any, data: Any) -> Metrics:
        rows = as_rows(data)
        return compiled(self, "measure_fit")(state, rows, self.nearest(state, rows, self.ranked))


@fast_path("step", "done")
class BlockedSOM(SOM):
    block = _block

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> PrototypeState:
        def draw(t: Array) -> tuple[Array, ...]:
            return self.draw(key, data, t), *self.schedules(t)

        weights, _ = learn_online(state.weights, draw, self.pulls, start, stop, self.distance, may_draw_nan(self, data))
        return PrototypeState(weights)


@fast_path("step", "done", suits=lambda model, data: not model.normalize and model.radius is None)
class BlockedCompetitive(Competitive):
    block = _block

    def advance(self, state: PrototypeState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> PrototypeState:
        def draw(t: Array) -> tuple[Array, Array]:
            return self.draw(key, data, t), self.at(self.rate, t)

        missing = may_draw_nan(self, data)
        weights, _ = learn_online(state.weights, draw, lambda _, rate: rate, start, stop, self.distance, missing)
        return PrototypeState(weights)


@fast_path("step", "done", "pull")
class BlockedLVQ(LVQ):
    block = _block

    def advance(self, state: LVQState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> LVQState:
        def draw(t: Array) -> tuple[Array, ...]:
            return *self.draw(key, data, t), self.at(self.rate, t)

        pull, missing = functools.partial(self.pull, state), may_draw_nan(self, data)
        return LVQState(learn_online(state.weights, draw, pull, start, stop, self.distance, missing)[0], state.labels)


@fast_path("step", "done", "pulls", "rate_at", "live", "grown")
class BlockedGrid(GrowingGrid):
    """Between two insertions, a growing grid is an online map."""

    block = _block

    def advance(self, state: GridState, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> GridState:
        size, missing = self.block(data), may_draw_nan(self, data)

        def until_next_change(carry: tuple[GridState, Array]) -> tuple[GridState, Array]:
            state, first = carry
            # After an insertion, the blocks get back in line with those of a run that was cut elsewhere.
            last = jnp.where(first % size == 0, stop, jnp.minimum(stop, first - first % size + size))
            last = jnp.where(state.growing, jnp.minimum(last, self._due(state)), last)
            weights, wins = learn_online(
                state.weights,
                lambda t: (self.draw(key, data, t), self.rate_at(state, t)),
                functools.partial(self.pulls, positions(state)),
                first,
                last,
                missing=missing,
                live=self.live(state),
            )
            return self.grown(dataclasses.replace(state, weights=weights, wins=state.wins + wins), last), last

        first = jnp.asarray(start, jnp.int32)
        return jax.lax.while_loop(lambda carry: carry[1] < stop, until_next_change, (state, first))[0]
