"""One update of a growing neural gas, written so that a CPU runs it in place, as one kernel."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxcomp.core.pytree import pytree
from jaxcomp.hints import barrier, get, put
from jaxcomp.models.growing.edges import Edges, Link
from jaxcomp.models.growing.tiles import Grouped, grouped, moved_toward, placed, squared_distances, weights_of
from jaxcomp.search.winner import argmin, first_least

if TYPE_CHECKING:
    from jaxcomp.models.growing.growing_gas import GrowingNeuralGas

T = TypeVar("T")
replace = dataclasses.replace
_least = functools.partial(argmin, signed=False)


@pytree
class GasState:
    """A gas in training: a slot for each unit that it may ever have. `alive` marks those in use."""

    weights: Float[Any, "slots features"]
    alive: Bool[Any, " slots"]
    errors: Float[Any, " slots"]
    utilities: Float[Any, " slots"] | None
    edges: Edges


class Moment(NamedTuple):
    """What depends on the step: both rates, and whether it ends with an insertion."""

    rate: Array
    neighbor_rate: Array
    inserts: Array


class Rule(NamedTuple):
    """A model's update. It takes the weights as tiles. `gaps` is whether samples may hold NaN."""

    model: "GrowingNeuralGas"
    gaps: bool

    def learn(self, gas: GasState, x: Float[Array, " features"], now: Moment) -> GasState:
        sample = barrier(grouped(x, gas.weights.shape[2]))
        if self.gaps:  # A row with no value at all has no winner.
            gas = _when(~jnp.isnan(x).all(), lambda gas: self._compete(gas, sample, now), gas)
        else:
            gas = self._compete(gas, sample, now)
        gas = _when(now.inserts, self._insert_if_room, gas)
        # `prepare` makes room for every edge that can exist. Without it, a full table must not go unnoticed.
        decay = jnp.where(gas.edges.full, jnp.nan, self.model.error_decay(len(gas.alive)))
        return replace(gas, errors=gas.errors * decay, utilities=jax.tree.map(lambda u: u * decay, gas.utilities))

    def _compete(self, gas: GasState, x: Grouped, now: Moment) -> GasState:
        distances = self._squared_distances(gas, x)
        winner = _least(distances, gas.alive)
        second = _least(distances, gas.alive & (_slots(gas) != winner))
        gas = replace(gas, errors=_add(gas.errors, winner, get(distances, winner)))
        gas = replace(gas, weights=moved_toward(gas.weights, winner, x, now.rate, self.gaps))
        gas = self._update_neighbors(gas, winner, second, x, now.neighbor_rate)
        if gas.utilities is None:
            return gas
        gas = replace(gas, utilities=_add(gas.utilities, winner, get(distances, second) - get(distances, winner)))
        return self._remove_useless(gas, winner, second)

    def _squared_distances(self, gas: GasState, x: Grouped) -> Float[Array, " slots"]:
        if self.gaps:
            # Far-apart units can agree on the features present. Gaps take the winner's values, so no edge joins them.
            winner = _least(squared_distances(gas.weights, x, gaps=True), gas.alive)
            x = barrier(jnp.where(jnp.isnan(x), weights_of(gas.weights, winner), x))
        return squared_distances(gas.weights, x, gaps=False)

    def _update_neighbors(self, gas: GasState, winner: Array, second: Array, x: Array, rate: Array) -> GasState:
        """Move the winner's neighbors and age its edges. Drop those too old, and renew or make the one to `second`."""

        def visit(row: Array, link: Link, edges: Edges, carry: Any) -> tuple[Edges, Any]:
            weights, alive, joined = carry
            age = jnp.where(link.neighbor == second, 0, link.age + 1)
            edges, alive = _when(
                age > self.model.max_age, lambda pair: _drop(row, link, *pair), (edges.with_age(row, age), alive)
            )
            weights = moved_toward(weights, link.neighbor, x, rate, self.gaps)
            return edges, (weights, alive, joined | (link.neighbor == second))

        edges, (weights, alive, joined) = gas.edges.around(winner, visit, (gas.weights, gas.alive, jnp.bool(False)))
        edges = _when(~joined & ~edges.full, lambda edges: edges.joined(winner, second), edges)
        return replace(gas, weights=weights, alive=alive, edges=edges)

    def _remove_useless(self, gas: GasState, winner: Array, second: Array) -> GasState:
        """The two units that just won are spared, so that a gas never falls below two."""
        assert gas.utilities is not None and self.model.utility is not None
        candidates = gas.alive & (_slots(gas) != winner) & (_slots(gas) != second)
        unit = _least(gas.utilities, candidates)
        useless = get(candidates, unit) & (
            get(gas.errors, argmin(-gas.errors, gas.alive)) > self.model.utility * get(gas.utilities, unit)
        )

        def remove(pair: tuple[Edges, Array]) -> tuple[Edges, Array]:
            return pair[0].around(unit, _drop, put(pair[1], unit, jnp.bool(False)))

        edges, alive = _when(useless, remove, (gas.edges, gas.alive))
        return replace(gas, edges=edges, alive=alive)

    def _insert_if_room(self, gas: GasState) -> GasState:
        new = first_least(gas.alive.astype(jnp.int32))
        return _when(~get(gas.alive, new) & ~gas.edges.full, lambda gas: self._insert(gas, new), gas)

    def _insert(self, gas: GasState, new: Array) -> GasState:
        """A unit halfway between the one of largest error and that one's neighbor of largest error."""
        worst = argmin(-gas.errors, gas.alive)

        def compare(row: Array, link: Link, edges: Edges, best: Any) -> tuple[Edges, Any]:
            error = get(gas.errors, link.neighbor)
            kept = (best[0] > error) | ((best[0] == error) & (best[1] < link.neighbor))
            return edges, jax.tree.map(lambda old, now: jnp.where(kept, old, now), best, (error, link.neighbor, row))

        edges, (error, other, row) = gas.edges.around(worst, compare, (-jnp.ones((), gas.errors.dtype), worst, worst))
        edges = edges.without(row, edges.link(row)).joined(worst, new).joined(other, new)
        middle = (weights_of(gas.weights, worst) + weights_of(gas.weights, other)) / 2
        share, error = barrier((get(gas.errors, worst) * self.model.split, error))
        errors = put(put(put(gas.errors, worst, share), new, share), other, error * self.model.split)
        utilities = jax.tree.map(lambda u: put(u, new, (get(u, worst) + get(u, other)) / 2), gas.utilities)
        return GasState(placed(gas.weights, new, middle), put(gas.alive, new, True), errors, utilities, edges)


def _drop(row: Array, link: Link, edges: Edges, alive: Array) -> tuple[Edges, Array]:
    """Without an edge, and without the neighbor if that was its last."""
    edges = edges.without(row, link)
    return edges, put(alive, link.neighbor, ~edges.isolated(link.neighbor))


def _when(condition: Array, update: Callable[[T], T], value: T) -> T:
    """`update(value) if condition else value`. A `cond` would copy the arrays that pass through it."""
    start: tuple[Any, T] = (condition, value)
    return jax.lax.while_loop(lambda loop: loop[0], lambda loop: (False, update(loop[1])), start)[1]


def _slots(gas: GasState) -> Array:
    return jnp.arange(len(gas.alive), dtype=jnp.int32)


def _add(totals: Array, unit: Array, amount: Array) -> Array:
    return put(totals, unit, get(totals, unit) + amount)
