"""Fritzke's growing neural gas, with his utility criterion for data that drifts."""

import math
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, PRNGKeyArray

from jaxcomp.core.arrays import rounded_up
from jaxcomp.core.elements import get, put
from jaxcomp.core.loops import when
from jaxcomp.core.model import MOST_STEPS, Goal, Metrics, Prepared, required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.schedules import Scheduled
from jaxcomp.host.machine import require_memory
from jaxcomp.models.growing.edges import Edges, Link
from jaxcomp.models.growing.graph import GasGraph, GasState, graph_scores
from jaxcomp.models.growing.units import Listed, has_values, moved, placed_between, squared_distances
from jaxcomp.models.maps.prototypes import ORDERS, PrototypeModel, default_steps
from jaxcomp.models.maps.scores import Matches
from jaxcomp.search.winner import argmin, first_least

_MOST_UNITS = 100_000
_MOST_DEFAULT_UNITS = 1000
_AMPLE_EDGES = 2**17  # Every pair of 512 units, so that up to this size no `max_age` compiles again.


class Moment(NamedTuple):
    """What depends on the step: both rates, and whether it ends with an insertion."""

    rate: Array
    neighbor_rate: Array
    inserts: Array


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
    _: KW_ONLY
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
        return replace(self, max_units=units, steps=steps, decay=self.error_decay(units))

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
        return prepared._replace(model=replace(model, edge_slots=slots), settings=prepared.settings or model)

    def init(self, key: PRNGKeyArray, data: Any) -> GasState:
        slots, count = required(self, "max_units"), self.unit_count
        weights = jnp.pad(self.starting_weights(key, data), ((0, slots - count), (0, 0)))
        zeros = jnp.zeros(slots, weights.dtype)
        room = self.edge_slots or _most_edges(slots, self.max_age if isinstance(self.max_age, int) else 254)
        edges = Edges.chain(count, slots, room + 1)
        return GasState(weights, jnp.arange(slots) < count, zeros, None if self.utility is None else zeros, edges)

    def step(self, state: GasState, x: Float[Array, " features"], t: ArrayLike) -> GasState:
        return self.learn(jax.tree.map(jnp.asarray, state), jnp.asarray(x, float), self.moment(t))

    def moment(self, t: ArrayLike) -> Moment:
        return Moment(self.at(self.rate, t), self.at(self.neighbor_rate, t), (jnp.asarray(t) + 1) % self.interval == 0)

    def learn(self, gas: GasState, x: Array, now: Moment) -> GasState:
        """Compete for the sample, insert a unit if one is due, and let the errors decay."""
        gas = when(has_values(x), lambda gas: self.compete(gas, x, now), gas)
        gas = when(now.inserts, lambda gas: when(~gas.alive.all() & ~gas.edges.full, self.insert, gas), gas)
        # `prepare` makes room for every edge that can exist. Without it, a full table must not go unnoticed.
        decay = jnp.where(gas.edges.full, jnp.nan, self.error_decay(len(gas.alive)))
        return replace(gas, errors=gas.errors * decay, utilities=jax.tree.map(lambda u: u * decay, gas.utilities))

    def compete(self, gas: GasState, x: Array, now: Moment) -> GasState:
        distances = squared_distances(gas.weights, x, gas.alive)
        winner = argmin(distances, gas.alive, signed=False)
        second = argmin(distances, _without(gas.alive, winner), signed=False)
        errors = _add(gas.errors, winner, get(distances, winner))
        edges, alive, movers = self._age_and_join(gas.edges, gas.alive, winner, second)
        weights = moved(gas.weights, movers, x, now.rate, now.neighbor_rate)
        if gas.utilities is None:
            return GasState(weights, alive, errors, None, edges)
        utilities = _add(gas.utilities, winner, get(distances, second) - get(distances, winner))
        return self.remove_useless(GasState(weights, alive, errors, utilities, edges), winner, second)

    def _age_and_join(self, edges: Edges, alive: Array, winner: Array, second: Array) -> tuple[Edges, Array, Listed]:
        """Age the winner's edges, drop those that are too old, and renew or make the one to the second unit.

        The list holds the winner, and then the neighbors that it had before.
        """

        def age(row: Array, link: Link, edges: Edges, carry: tuple[Array, Listed, Array]) -> tuple[Edges, Any]:
            (alive, movers, joined), renewed = carry, link.neighbor == second
            age = jnp.where(renewed, 0, link.age + 1)
            edges = edges.with_age(row, age)
            edges, alive = when(age > self.max_age, lambda pair: _drop(row, link, *pair), (edges, alive))
            return edges, (alive, movers.plus(link.neighbor), joined | renewed)

        movers = Listed(jnp.full(len(alive), winner), jnp.int32(1))
        edges, (alive, movers, joined) = edges.around(winner, age, (alive, movers, jnp.bool(False)))
        return when(~joined & ~edges.full, lambda edges: edges.joined(winner, second), edges), alive, movers

    def remove_useless(self, gas: GasState, winner: Array, second: Array) -> GasState:
        """The two units that just won are spared, so that a gas never falls below two."""
        utilities, candidates = jnp.asarray(gas.utilities), _without(_without(gas.alive, winner), second)
        unit, largest_error = (
            argmin(utilities, candidates, signed=False),
            get(gas.errors, argmin(-gas.errors, gas.alive)),
        )
        useless = get(candidates, unit) & (largest_error > required(self, "utility") * get(utilities, unit))

        def remove(pair: tuple[Edges, Array]) -> tuple[Edges, Array]:
            return pair[0].around(unit, _drop, put(pair[1], unit, False))

        edges, alive = when(useless, remove, (gas.edges, gas.alive))
        return replace(gas, edges=edges, alive=alive)

    def insert(self, gas: GasState) -> GasState:
        """A unit halfway between the one of largest error and that one's neighbor of largest error."""
        new, worst = first_least(gas.alive.astype(jnp.int32)), argmin(-gas.errors, gas.alive)

        def note(row: Array, link: Link, edges: Edges, rows: Array) -> tuple[Edges, Array]:
            return edges, put(rows, link.neighbor, row)

        rows = gas.edges.around(worst, note, jnp.zeros(len(gas.alive), jnp.int32))[1]  # Of the edge to each neighbor.
        other = argmin(-gas.errors, rows > 0)
        edges = gas.edges.without(get(rows, other), gas.edges.link(get(rows, other)))
        edges = edges.joined(worst, new).joined(other, new)
        errors = put(gas.errors, other, get(gas.errors, other) * self.split)
        errors = put(errors, worst, get(errors, worst) * self.split)
        utilities = jax.tree.map(lambda u: put(u, new, (get(u, worst) + get(u, other)) / 2), gas.utilities)
        weights = placed_between(gas.weights, new, worst, other)
        return GasState(weights, put(gas.alive, new, True), put(errors, new, get(errors, worst)), utilities, edges)

    def live(self, state: GasState | GasGraph) -> Any:
        return state.alive if isinstance(state, GasState) else None

    def own_metrics(self, state: GasState | GasGraph, matches: Matches) -> Metrics:
        return graph_scores(state, matches)

    def graph(self, state: GasState) -> GasGraph:
        """On the host: the live units of a state in training, with their edges and connected components."""
        return GasGraph.of(state)

    def report(self, state: GasState | GasGraph, measured: Metrics, encoding: Any) -> tuple[GasGraph, Metrics]:
        """The metrics come in the order of `goals`, since tables show the first few."""
        scores = super().report(state, measured, encoding)[1]
        roots = scores.pop("roots", None)
        graph = GasGraph.of(state, roots) if isinstance(state, GasState) else state
        return graph, {name: scores[name] for name in self.goals if name in scores} | scores


def _drop(row: Array, link: Link, edges: Edges, alive: Array) -> tuple[Edges, Array]:
    """Without an edge, and without the neighbor if that was its last."""
    edges = edges.without(row, link)
    return edges, put(alive, link.neighbor, ~edges.isolated(link.neighbor))


def _without(marks: Array, unit: Array) -> Array:
    return marks & (jnp.arange(len(marks), dtype=jnp.int32) != unit)


def _add(totals: Array, unit: Array, amount: Array) -> Array:
    return put(totals, unit, get(totals, unit) + amount)


def _most_edges(units: int, max_age: int) -> int:
    """A bound that no run can pass, rounded up so that nearby ages share their compiled code.

    Count each edge for the unit that last made or renewed it. That unit renews one edge a win while it ages all of
    them, and it is born with two, so it never holds more than `max_age + 2`.
    """
    return min(units * (units - 1) // 2, max(units << (max_age + 1).bit_length(), _AMPLE_EDGES))
