"""Fritzke's growing grid: a Kohonen map that finds its own number of rows and columns."""

import dataclasses
import functools
import math
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.distances import distance_between
from jaxcomp.core.elements import get
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.model import MOST_STEPS, Goal, Metrics, required
from jaxcomp.core.neighborhoods import pull, weighted_sums
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import progress_at
from jaxcomp.models.maps.prototypes import ORDERS, LatticeModel, default_steps, moved
from jaxcomp.models.maps.scores import Matches, distortion
from jaxcomp.models.maps.starts import STARTS
from jaxcomp.search.winner import argmin, winner

_MOST_DEFAULT_UNITS = 1024
_DIRECTIONS = np.array([[-1, 0], [0, -1], [0, 1], [1, 0]], np.int32)
_DIAGONALS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]], np.int32)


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
        weights = jnp.pad(self.starting_weights(key, data), ((0, slots - 4), (0, 0)))
        wins = jnp.zeros(slots, jnp.int32)
        return GridState(weights, jnp.full(2, 2, jnp.int32), wins, jnp.bool(True), jnp.int32(0))

    def step(self, state: GridState, x: Float[Array, " features"], t: ArrayLike) -> GridState:
        t = jnp.asarray(t, jnp.int32)
        best = winner(state.weights, x, live=self.live(state))
        weights = moved(state.weights, x, self.pulls(positions(state), best, self.rate_at(state, t)))
        wins = state.wins + (_slots(state) == best).astype(jnp.int32)
        return self.grown(dataclasses.replace(state, weights=weights, wins=wins), t + 1)

    def pulls(self, positions: tuple[Array, Array], winner: Array, rate: Array) -> Float[Array, " slots"]:
        """The share of the way that each unit moves."""
        down, across = (jnp.abs(along - get(along, winner)) for along in positions)
        return rate * pull("gaussian", jnp.square(down + across), self.radius)

    def rate_at(self, state: GridState, t: Array) -> Array:
        progress = jnp.where(state.growing, 0, progress_at(t - state.since, self.duration - state.since))
        return self.rate * jnp.exp(progress * jnp.log(self.final_rate / self.rate))

    def grown(self, state: GridState, t: Array) -> GridState:
        """The state before step `t`: with a new row or column if one is due and fits, or else at the end of growth."""

        def grow(state: GridState) -> GridState:
            wider = _widened(state)
            fits = (wider.shape[0] * wider.shape[1] <= len(state.weights)) & (t < self._end_of_growth)
            state = jax.tree.map(lambda new, old: jnp.where(fits, new, old), wider, state)
            return dataclasses.replace(state, wins=jnp.zeros_like(state.wins), growing=fits, since=t)

        return jax.lax.cond(state.growing & (t >= self._due(state)), grow, lambda state: state, state)

    @property
    def _end_of_growth(self) -> Array:
        return jnp.asarray(self.duration - self.duration // 5, jnp.int32)

    def _due(self, state: GridState) -> Array:
        """The step before which a growing grid changes."""
        samples = jnp.asarray(self.interval, jnp.int32) * state.shape[0] * state.shape[1]
        return state.since + jnp.minimum(samples, self._end_of_growth - state.since)

    def live(self, state: GridState | GridMap) -> Any:
        return _slots(state) < state.shape[0] * state.shape[1] if isinstance(state, GridState) else None

    def neighbors_in(self, state: GridState | GridMap) -> Int[Array, "slots most"]:
        moves = np.vstack([_DIRECTIONS, _DIAGONALS])[: self.neighbors]
        row, column = (along[:, None] for along in jnp.divmod(_slots(state), state.shape[1]))
        to_row, to_column = row + moves[None, :, 0], column + moves[None, :, 1]
        inside = (jnp.maximum(row, to_row) < state.shape[0]) & (to_column < state.shape[1])
        return jnp.where(
            inside & (to_row >= 0) & (to_column >= 0), to_row * state.shape[1] + to_column, _slots(state)[:, None]
        )

    def own_metrics(self, state: GridState | GridMap, matches: Matches) -> Metrics:
        """Distortion is that of an ordinary map of this shape, whose lattice distance is Euclidean."""

        def pulls(units: Array) -> Array:
            squared = sum(jnp.square(along[None] - along[units, None]) for along in positions(state))
            in_use = _slots(state) < state.shape[0] * state.shape[1]
            return jnp.where(in_use[None], pull("gaussian", jnp.asarray(squared), self.radius), 0)

        spread = distortion(matches, state.weights, functools.partial(weighted_sums, pulls))
        sizes = {"rows": jnp.asarray(state.shape[0]), "columns": jnp.asarray(state.shape[1])}
        return super().own_metrics(state, matches) | {"distortion": spread} | sizes

    def report(self, state: GridState | GridMap, measured: Metrics, encoding: Any) -> tuple[GridMap, Metrics]:
        rows, columns = np.asarray(state.shape).tolist()
        grid = GridMap(np.asarray(state.weights)[: rows * columns], (rows, columns))
        return super().report(grid, measured, encoding)


def positions(state: GridState | GridMap) -> tuple[Float[Array, " slots"], Float[Array, " slots"]]:
    """The row and the column of each slot."""
    row, column = jnp.divmod(_slots(state), state.shape[1])
    return row.astype(state.weights.dtype), column.astype(state.weights.dtype)


def _slots(state: GridState | GridMap) -> Int[Array, " slots"]:
    return jnp.arange(len(state.weights), dtype=jnp.int32)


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
