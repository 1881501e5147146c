"""Fritzke's growing grid: a Kohonen map that finds its own number of rows and columns."""

import dataclasses
import math
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.distances import distance_between
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.model import MOST_STEPS, Goal, required
from jaxcomp.core.neighborhoods import pull
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, may_have_gaps
from jaxcomp.core.schedules import progress_at
from jaxcomp.hints import get
from jaxcomp.host.memo import Memo
from jaxcomp.host.pages import next_power_of_2
from jaxcomp.models.maps.online import block_steps, learn_online, moved
from jaxcomp.models.maps.prototypes import ORDERS, LatticeModel, default_steps, room_to_grow
from jaxcomp.models.maps.scores import Matches, distortion
from jaxcomp.models.maps.starts import STARTS
from jaxcomp.search.winner import argmin, winner

_MOST_DEFAULT_UNITS = 1024
_DIRECTIONS = np.array([[-1, 0], [0, -1], [0, 1], [1, 0]], np.int32)


@pytree
class GridState:
    """A grid in training. Its units fill the first slots, in row-major order.

    Attributes:
        shape: Rows and columns.
        wins: How often each unit has won since step `since`.
        growing: False once fine-tuning has begun.
        since: The first step after the last insertion, or of fine-tuning.
    """

    weights: Float[Any, "slots features"]
    shape: Int[Any, " 2"]
    wins: Int[Any, " slots"]
    growing: Bool[Any, ""]
    since: Int[Any, ""]


@pytree
class GridMap:
    """A trained grid: an ordinary map of the `shape` that it reached, with its units in row-major order."""

    weights: Float[np.ndarray, "units features"]
    shape: tuple[int, int] = param(static=True)


@pytree
class GrowingGrid(LatticeModel):
    """A rectangular map that starts as 2x2, and learns at a constant rate and radius:

        w_k += rate exp(-g(k, winner)^2 / (2 radius^2)) (x - w_k)

    where g is the Manhattan distance on the lattice. After `interval` samples a unit, a row or column of averaged
    weights is inserted between the most frequent winner and its farthest direct neighbor. Growth ends when that would
    pass `max_units`, or else after four fifths of the steps. Over the steps left, the rate falls to `final_rate`.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.random.default_rng(0).random((2000, 2)) * [4, 1]
    >>> rows, columns = jc.fit(jc.GrowingGrid(max_units=64), x).state.shape
    >>> 2 < max(rows, columns) / min(rows, columns) < 8
    True
    """

    goals: ClassVar[dict[str, Goal]] = {**LatticeModel.goals, "distortion": "min", "rows": None, "columns": None}

    max_units: int | None = param(None, "growth stops at this size", static=True, at_least=4, at_most=100_000)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    _: dataclasses.KW_ONLY
    rate: float = param(0.05, "share of the way that the winner moves", above=0, at_most=1)
    final_rate: float = param(0.005, "the rate at the end of fine-tuning", above=0, at_most=1)
    radius: float = param(0.9, "width of the neighborhood, in lattice steps", at_least=0)
    interval: int = param(30, "samples a unit between insertions", at_least=1, at_most=10_000)
    order: str = param("random", "draw rows at random, or cycle through them", choices=ORDERS)
    start: Any = param("pca", "first weights", choices=STARTS)
    neighbors: int = param(8, "4 or 8: which units of a rectangular lattice are adjacent in the errors", static=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("rate", "final_rate", "radius"):
            if callable(getattr(self, name)):
                raise ValueError(f"GrowingGrid: {name} must be a number, since it is constant while the grid grows")

    @property
    def layout(self) -> Lattice:
        return Lattice.of((2, 2))

    def lattice_of(self, state: GridMap | GridState) -> Lattice:
        return Lattice.of(np.asarray(state.shape).tolist())

    def with_defaults(self, rows: Rows) -> Self:
        """About `5 sqrt(rows)` units, and steps enough to grow them, even into a grid ten times as long as wide."""
        units = self.max_units or min(round(5 * math.sqrt(len(rows.x))), _MOST_DEFAULT_UNITS)
        steps = min(max(round(1.5 * self.interval * units**1.5), default_steps(units)), MOST_STEPS)
        return dataclasses.replace(self, max_units=units, steps=steps if self.steps is None else self.steps)

    def init(self, key: PRNGKeyArray, data: Any) -> GridState:
        slots = required(self, "max_units")
        weights = jnp.pad(self.starting_weights(key, data, 4), ((0, slots - 4), (0, 0)))
        wins = jnp.zeros(slots, jnp.int32)
        return GridState(weights, jnp.full(2, 2, jnp.int32), wins, jnp.bool(True), jnp.int32(0))

    def step(self, state: GridState, x: Float[Array, " features"], t: ArrayLike) -> GridState:
        t = jnp.asarray(t, jnp.int32)
        best = winner(state.weights, x, live=self.live(state))
        weights = moved(state.weights, x, self._pulls(_positions(state), best, self._rate(state, t)))
        return self._learned(state, weights, (_slots(state) == best).astype(jnp.int32), t + 1)

    def block(self, data: Any) -> int:
        return block_steps(as_rows(data).x.shape[1])

    def advance(self, state: GridState, key: PRNGKeyArray, data: Any, start: Array, stop: Array) -> GridState:
        rows, size = as_rows(data), self.block(data)
        choose, gaps = self.chooser(key, rows), may_have_gaps(data)

        def until_next_change(carry: tuple[GridState, Array]) -> tuple[GridState, Array]:
            state, first = carry
            # After an insertion, the blocks get back in line with those of a run that was cut elsewhere.
            last = jnp.where(first % size == 0, stop, jnp.minimum(stop, first - first % size + size))
            last = jnp.where(state.growing, jnp.minimum(last, self._due(state)), last)
            positions = _positions(state)
            weights, wins = learn_online(
                state.weights,
                lambda steps: (get(jnp.asarray(rows.x), choose(steps)), self._rate(state, steps)),
                lambda best, rate: self._pulls(positions, best, rate),
                first,
                last,
                gaps=gaps,
                live=self.live(state),
            )
            return self._learned(state, weights, wins, last), last

        first = jnp.asarray(start, jnp.int32)
        return jax.lax.while_loop(lambda carry: carry[1] < stop, until_next_change, (state, first))[0]

    def live(self, state: GridState | GridMap) -> Any:
        return _slots(state) < state.shape[0] * state.shape[1] if isinstance(state, GridState) else None

    def room(self, state: GridMap) -> int:
        return room_to_grow(len(state.weights), required(self, "max_units"))

    def conclude(self, state: GridState, data: Any, memo: Memo) -> GridMap:
        rows, columns = np.asarray(state.shape).tolist()
        return GridMap(np.array(np.asarray(state.weights)[: rows * columns]), (rows, columns))

    def further_scores(self, state: GridMap, matches: Matches) -> dict[str, Any]:
        room = Lattice.of([next_power_of_2(max(side, 32)) for side in state.shape])
        spread = distortion(matches, state.weights, self.lattice_of(state), "gaussian", float(self.radius), True, room)
        sizes = {"rows": state.shape[0], "columns": state.shape[1]}
        return super().further_scores(state, matches) | {"distortion": spread} | sizes

    def _pulls(self, positions: tuple[Array, Array], winner: Array, rate: Array) -> Float[Array, " slots"]:
        down, across = (jnp.abs(along - get(along, winner)) for along in positions)
        return rate * pull("gaussian", jnp.square(down + across), self.radius)

    def _rate(self, state: GridState, t: Array) -> Array:
        tuned = jnp.where(state.growing, 0, progress_at(t - state.since, self.duration - state.since))
        return self.rate * jnp.exp(tuned * jnp.log(self.final_rate / self.rate))

    @property
    def _end_of_growth(self) -> Array:
        return jnp.asarray(self.duration - self.duration // 5, jnp.int32)

    def _due(self, state: GridState) -> Array:
        """The step before which a growing grid changes."""
        samples = jnp.asarray(self.interval, jnp.int32) * state.shape[0] * state.shape[1]
        return state.since + jnp.minimum(samples, self._end_of_growth - state.since)

    def _learned(self, state: GridState, weights: Array, wins: Array, t: Array) -> GridState:
        """The state before step `t`, given the weights and the wins of the steps just taken."""
        state = dataclasses.replace(state, weights=weights, wins=state.wins + wins)

        def grow(state: GridState) -> GridState:
            wider = _widened(state)
            fits = (wider.shape[0] * wider.shape[1] <= len(state.weights)) & (t < self._end_of_growth)
            state = jax.tree.map(lambda new, old: jnp.where(fits, new, old), wider, state)
            return dataclasses.replace(state, wins=jnp.zeros_like(wins), growing=fits, since=t)

        return jax.lax.cond(state.growing & (t >= self._due(state)), grow, lambda state: state, state)


def _slots(state: GridState) -> Int[Array, " slots"]:
    return jnp.arange(len(state.weights), dtype=jnp.int32)


def _positions(state: GridState) -> tuple[Float[Array, " slots"], Float[Array, " slots"]]:
    row, column = jnp.divmod(_slots(state), state.shape[1])
    return row.astype(state.weights.dtype), column.astype(state.weights.dtype)


def _widened(state: GridState) -> GridState:
    """With a row or column between the most frequent winner and its farthest direct neighbor."""

    def weights_at(places: Int[Array, "count 2"]) -> Array:
        return state.weights.at[places[:, 0] * state.shape[1] + places[:, 1]].get(mode="clip")

    busiest = jnp.stack(jnp.divmod(state.wins.argmax().astype(jnp.int32), state.shape[1]))[None]
    around = busiest + _DIRECTIONS
    inside = ((around >= 0) & (around < state.shape[None])).all(1)
    farthest = argmin(-distance_between(weights_at(busiest), weights_at(around)), inside)
    grows = (around[farthest] != busiest[0]).astype(jnp.int32)
    before, shape = jnp.minimum(around[farthest], busiest), state.shape + grows
    # Each new place takes the mean of two old ones, which differ only on the inserted line.
    places = jnp.stack(jnp.divmod(_slots(state), shape[1]), axis=1)
    low, high = (weights_at(places - jnp.where(places > before + shift, grows[None], 0)) for shift in (0, 1))
    return dataclasses.replace(state, weights=(low + high) / 2, shape=shape)
