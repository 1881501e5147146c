"""Fritzke's growing neural gas, with his utility criterion for data that drifts."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomp.core.model import MOST_STEPS, Goal, Prepared, required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows, may_have_gaps
from jaxcomp.core.schedules import Scheduled
from jaxcomp.hints import one_kernel
from jaxcomp.host.machine import require_memory
from jaxcomp.host.memo import Memo
from jaxcomp.host.pages import rounded_up
from jaxcomp.models.growing.edges import Edges
from jaxcomp.models.growing.loop import each_sample
from jaxcomp.models.growing.rule import GasState, Moment, Rule
from jaxcomp.models.growing.tiles import tiled, untiled
from jaxcomp.models.maps.prototypes import ORDERS, PrototypeModel, default_steps, room_to_grow
from jaxcomp.models.maps.scores import Matches

_MOST_UNITS = 100_000
_MOST_DEFAULT_UNITS = 1000
_AMPLE_EDGES = 2**17  # Every pair of 512 units, so that up to this size no `max_age` compiles again.


@pytree
class GasGraph:
    """A trained gas: its live units, and what joins them.

    Attributes:
        weights: Each unit's position.
        edges: The two units of each edge, the lower first.
        ages: For each edge, how often its ends have won since it last joined the two nearest units.
        components: Each unit's cluster: its connected component, numbered from the one with the most units.
    """

    weights: Float[np.ndarray, "units features"]
    edges: Int[np.ndarray, "edges 2"]
    ages: Int[np.ndarray, " edges"]
    components: Int[np.ndarray, " units"]


@pytree
class GrowingNeuralGas(PrototypeModel):
    """A graph that starts as two joined units, and gains one wherever the error is largest.

    With s1 and s2 the two units nearest to a sample x:

        E[s1] += |x - w_s1|^2
        w_s1 += rate (x - w_s1);  w_n += neighbor_rate (x - w_n) for each neighbor n of s1

    The edges of s1 age by 1, and edge (s1, s2) is made or renewed. Edges older than `max_age` go, then units with
    no edge. Every `interval` samples, a new unit splits the edge between the unit of largest E and its neighbor of
    largest E; both errors are multiplied by `split`. Then `E *= decay`.

    With `utility`, also `U[s1] += |x - w_s2|^2 - |x - w_s1|^2`, decayed like E, and the unit of least U is removed
    when `max(E) > utility U`.

    >>> import jaxcomp as jc, numpy as np
    >>> x = np.random.default_rng(0).random((2000, 2)) + 3 * (np.arange(2000) % 2)[:, None]
    >>> run = jc.fit(jc.GrowingNeuralGas(max_units=20), x)
    >>> run.state.weights.shape, run.metrics["components"]
    ((20, 2), 2)
    """

    goals: ClassVar[dict[str, Goal]] = {
        "quantization_error": "min",
        "units": None,
        "components": None,
        "purity": "max",
        "topographic_error": "min",
        **PrototypeModel.goals,
        "edges": None,
    }
    ranked: ClassVar[int] = 2

    max_units: int | None = param(None, "growth stops at this size", static=True, at_least=2, at_most=_MOST_UNITS)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    _: dataclasses.KW_ONLY
    rate: Scheduled = param(0.2, "share of the way that the winner moves", at_least=0, at_most=1)
    neighbor_rate: Scheduled = param(0.006, "share of the way that its neighbors move", at_least=0, at_most=1)
    max_age: int = param(50, "edges older than this are dropped", at_least=0, at_most=MOST_STEPS)
    interval: int = param(100, "samples between insertions", at_least=1, at_most=MOST_STEPS)
    split: float = param(0.5, "share of their errors that the units beside a new one keep", at_least=0, at_most=1)
    decay: float | None = param(None, "share of every error that is kept after each sample", above=0, at_most=1)
    utility: float | None = param(None, "remove a unit if the largest error is so many times its use", above=0)
    order: str = param("random", "draw rows at random, or cycle through them", choices=ORDERS)
    start: Any = param("samples", "first weights", choices=("samples", "random"))
    edge_slots: Any = param(None, "room for edges; prepare always makes enough", static=True, at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.unit_count <= (self.max_units or _MOST_UNITS):
            raise ValueError(f"GrowingNeuralGas: start must hold from 2 to max_units units, got {self.unit_count}")

    @property
    def unit_count(self) -> int:
        return 2 if isinstance(self.start, str) else len(self.start)

    def with_defaults(self, rows: Rows) -> Self:
        """About `2 sqrt(rows)` units, and three times the steps that growing them takes."""
        count = len(rows.x)
        units = self.max_units or max(min(round(2 * math.sqrt(count)), _MOST_DEFAULT_UNITS), self.unit_count)
        steps = self.steps
        if steps is None:
            steps = max(3 * self.interval * units, default_steps(units))
            steps = min(rounded_up(steps, count) if self.order == "sequential" else steps, MOST_STEPS)
        return dataclasses.replace(self, max_units=units, steps=steps, decay=self.error_decay(units))

    def error_decay(self, units: int) -> Any:
        """`decay`, or its default. A utility must outlast many wins of its unit, or chance would remove the unit."""
        if self.decay is not None:
            return self.decay
        return 0.995 if self.utility is None else 1 - 1 / (20 * units)

    def prepare(self, data: Any) -> Prepared:
        prepared = super().prepare(data)
        model = prepared.model
        slots = max(self.edge_slots or 0, _most_edges(model.max_units, self.max_age))
        require_memory(4 * 32 * slots, f"a gas of {model.max_units:,} units with max_age {self.max_age:,}")
        return prepared._replace(
            model=dataclasses.replace(model, edge_slots=slots), settings=prepared.settings or model
        )

    def init(self, key: PRNGKeyArray, data: Any) -> GasState:
        slots, count = required(self, "max_units"), self.unit_count
        weights = jnp.pad(self.starting_weights(key, data, count), ((0, slots - count), (0, 0)))
        zeros = jnp.zeros(slots, weights.dtype)
        room = self.edge_slots or _most_edges(slots, self.max_age if isinstance(self.max_age, int) else 254)
        edges = Edges.chain(count, slots, room + 1)
        return GasState(weights, jnp.arange(slots) < count, zeros, None if self.utility is None else zeros, edges)

    def step(self, state: GasState, x: Float[Array, " features"], t: ArrayLike) -> GasState:
        """`Rule` has the equations."""
        return _step(self, state, jnp.asarray(x, float), self.moment(t))

    def moment(self, t: ArrayLike) -> Moment:
        return Moment(self.at(self.rate, t), self.at(self.neighbor_rate, t), (jnp.asarray(t) + 1) % self.interval == 0)

    def advance(self, state: GasState, key: PRNGKeyArray, data: Any, start: Array, stop: Array) -> GasState:
        rows, gaps = as_rows(data), may_have_gaps(data)

        def update(gas: GasState, x: Array, now: Moment, model: Self) -> GasState:
            return Rule(model, gaps).learn(gas, x, now)

        choose = self.chooser(key, rows)
        return _in_tiles(state, lambda gas: each_sample(update, gas, rows.x, choose, self.moment, start, stop, self))

    def live(self, state: GasState | GasGraph) -> Any:
        return state.alive if isinstance(state, GasState) else None

    def graph(self, state: GasState) -> GasGraph:
        """On the host: the live units of a state in training, with their edges and connected components."""
        from scipy.sparse import coo_array, csgraph

        alive = np.asarray(state.alive)
        ends, ages = state.edges.listed()
        edges, units = (np.cumsum(alive) - 1)[ends], np.count_nonzero(alive)
        found = csgraph.connected_components(coo_array((np.ones(len(edges)), edges.T), (units, units)), False)[1]
        by_size = np.argsort(np.argsort(-np.bincount(found), kind="stable"))
        weights = np.asarray(state.weights)[alive]
        return GasGraph(np.where(np.isnan(state.errors).any(), np.nan, weights), edges, ages, by_size[found])

    def room(self, state: GasGraph) -> int:
        return room_to_grow(len(state.weights), required(self, "max_units"))

    def conclude(self, state: GasState, data: Any, memo: Memo) -> GasGraph:
        return self.graph(jax.device_get(state))

    def score(self, state: GasGraph, data: Any, encoding: Any) -> dict[str, Any]:
        """In the order of `goals`, since tables show the first few."""
        scores = super().score(state, data, encoding)
        return {name: scores[name] for name in self.goals if name in scores} | scores

    def further_scores(self, state: GasGraph, matches: Matches) -> dict[str, Any]:
        """The graph's size, and the share of rows whose two best units it does not join."""
        units, (first, second) = len(state.weights), matches.units.T.astype(np.int64)
        joined = np.isin(np.minimum(first, second) * units + np.maximum(first, second), state.edges @ [units, 1])
        return {
            "units": units,
            "components": state.components.max() + 1,
            "topographic_error": matches.mean(~joined),
            "edges": len(state.edges),
        }


@one_kernel
def _step(model: GrowingNeuralGas, state: GasState, x: Array, now: Moment) -> GasState:
    return _in_tiles(state, lambda gas: Rule(model, gaps=True).learn(gas, x, now))


def _in_tiles(state: GasState, learn: Callable[[GasState], GasState]) -> GasState:
    gas = learn(dataclasses.replace(state, weights=tiled(state.weights)))
    return dataclasses.replace(gas, weights=untiled(gas.weights, state.weights.shape[1]))


def _most_edges(units: int, max_age: int) -> int:
    """A bound that no run can pass, rounded up so that nearby ages share their compiled code.

    Count each edge for the unit that last made or renewed it. That unit renews one edge a win while it ages all of
    them, and it is born with two, so it never holds more than `max_age + 2`.
    """
    return min(units * (units - 1) // 2, max(units << (max_age + 1).bit_length(), _AMPLE_EDGES))
