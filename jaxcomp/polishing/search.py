"""Iterated local search: descend to a local optimum, kick, descend again, and go back if that made the tour longer."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.elements import get, put
from jaxcomp.core.replaceable import replacing
from jaxcomp.hints import LONG_ARRAYS, one_kernel
from jaxcomp.polishing.moves import MOST_EXCHANGES, Move, Problem, double_bridge, find_move
from jaxcomp.polishing.tour import Tour

_JOURNAL = 512  # Exchanges in one round.
_SPAN = 1000  # How far along the tour the repair of a kick may reach, so that its cost does not grow with the tour.
_ROUNDS = 2048  # Rounds in one call, so that Ctrl-C is heard.


class Stack(NamedTuple):
    """The first `height` of `cities` are those at which a move may still be found. `holds` marks them."""

    cities: Int[Array, " slots"]
    holds: Bool[Array, " slots"]
    height: Int[Array, ""]

    def push(self, city: Array) -> "Stack":
        def add(stack: Stack) -> Stack:
            return Stack(put(stack.cities, stack.height, city), put(stack.holds, city, True), stack.height + 1)

        # A loop of at most one turn, because XLA copies the arrays for a branch.
        return jax.lax.while_loop(lambda stack: ~get(stack.holds, city), add, self)


class Search(NamedTuple):
    """A tour being improved. `journal` holds the `logged` exchanges of this round, which together made `gain`."""

    tour: Tour
    stack: Stack
    journal: Int[Array, "exchanges 4"]
    logged: Int[Array, ""]
    gain: Float[Array, ""]


@one_kernel
@replacing(LONG_ARRAYS)
def improve(problem: Problem, tour: Tour, stack: Stack, key: PRNGKeyArray, kicks: Array) -> tuple[Tour, Stack, Array]:
    """Some rounds of search, and the kicks still left. It is over when there are none and the stack is empty."""

    def one_round(carry: tuple[Search, Array, Array]) -> tuple[Search, Array, Array]:
        search, kicks, rounds = carry
        kicked = (search.stack.height == 0).astype(jnp.int32)
        kick = double_bridge(search.tour, key, kicks)
        search = search._replace(logged=jnp.int32(0), gain=jnp.zeros_like(search.gain))
        span = jnp.where(kicked == 1, _SPAN, search.tour.size)
        search = _descend(problem, search, kick._replace(size=kicked * kick.size), span)
        return _undo_if_longer(search), kicks - kicked, rounds + 1

    def unfinished(carry: tuple[Search, Array, Array]) -> Array:
        search, kicks, rounds = carry
        return ((kicks > 0) | (search.stack.height > 0)) & (rounds < _ROUNDS)

    search = Search(tour, stack, jnp.zeros((_JOURNAL, 4), jnp.int32), jnp.int32(0), jnp.zeros((), problem.points.dtype))
    search, kicks, _ = jax.lax.while_loop(unfinished, one_round, (search, kicks, jnp.int32(0)))
    return search.tour, search.stack, kicks


def _descend(problem: Problem, search: Search, first: Move, span: Array) -> Search:
    """Make the first move, and then shortening ones until the stack is empty or the journal is full."""

    def move_and_look(carry: tuple[Search, Move, Array]) -> tuple[Search, Move, Array]:
        search, move, direction = carry
        search = _apply(problem, search, move)
        stack, direction = search.stack, jnp.where(move.size > 0, 1, direction)
        city = get(stack.cities, stack.height - 1)
        move = find_move(problem, search.tour, city, direction, span)
        settled = (move.size == 0) & (direction < 0)
        stack = Stack(stack.cities, put(stack.holds, city, ~settled), stack.height - settled.astype(jnp.int32))
        return search._replace(stack=stack), move, -direction

    def unfinished(carry: tuple[Search, Move, Array]) -> Array:
        search, move, _ = carry
        return ((search.stack.height > 0) | (move.size > 0)) & (search.logged <= _JOURNAL - MOST_EXCHANGES)

    return jax.lax.while_loop(unfinished, move_and_look, (search, first, jnp.int32(1)))[0]


def _apply(problem: Problem, search: Search, move: Move) -> Search:
    def exchange(index: Array, search: Search) -> Search:
        a, b, c, d = cities = get(move.exchanges, index)
        gain = problem.distance(a, b) + problem.distance(c, d) - problem.distance(a, c) - problem.distance(b, d)
        stack = jax.lax.fori_loop(0, 4, lambda end, stack: stack.push(get(cities, end)), search.stack)
        journal = put(search.journal, search.logged, cities)
        return Search(search.tour.exchange(a, b, c, d), stack, journal, search.logged + 1, search.gain + gain)

    return jax.lax.fori_loop(jnp.int32(0), move.size, exchange, search)


def _undo_if_longer(search: Search) -> Search:
    def undo(back: Array, tour: Tour) -> Tour:
        a, b, c, d = get(search.journal, search.logged - 1 - back)
        return tour.exchange(a, c, b, d)

    count = jnp.where(search.gain < 0, search.logged, 0)
    return search._replace(tour=jax.lax.fori_loop(jnp.int32(0), count, undo, search.tour))
