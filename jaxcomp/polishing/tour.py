"""A tour during local search: an array of cities, and the one operation that changes it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxcomp.core.elements import get, put


class Tour(NamedTuple):
    """The first `size` of `cities` in visiting order, and the turn at which each city is visited."""

    cities: Int[Array, " slots"]
    turn: Int[Array, " slots"]
    size: Int[Array, ""]

    def wrap(self, turn: Array) -> Array:
        """`turn % size`, for a turn less than one lap out of range."""
        return jax.lax.select(turn < 0, turn + self.size, jax.lax.select(turn >= self.size, turn - self.size, turn))

    def beside(self, city: Array, direction: Array | int) -> Array:
        """The city after this one, or with a direction of -1, before it."""
        return get(self.cities, self.wrap(get(self.turn, city) + direction))

    def exchange(self, a: Array, b: Array, c: Array, d: Array) -> "Tour":
        """Replace the edges ab and cd, which point the same way round, by ac and bd. `(a, c, b, d)` undoes it."""
        forward = self.beside(a, 1) == b
        first, last = get(self.turn, jax.lax.select(forward, b, c)), get(self.turn, jax.lax.select(forward, c, b))
        inside = self.wrap(last - first) + 1
        # Reversing the rest of the tour gives the same cycle, so reverse whichever is shorter.
        short = 2 * inside <= self.size
        left, right = jax.lax.select(short, first, last + 1), jax.lax.select(short, last, first - 1)

        # Each step is handed the two cities that it swaps. If it read them itself, XLA would copy the whole array.
        def pair(cities: Array, step: Array) -> tuple[Array, Array]:
            return get(cities, self.wrap(left + step)), get(cities, self.wrap(right - step))

        def swap(step: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            cities, turn, one, other = carry
            i, j = self.wrap(left + step), self.wrap(right - step)
            cities = put(put(cities, i, other), j, one)
            return cities, put(put(turn, other, i), one, j), *pair(cities, step + 1)

        zero, swaps = jnp.int32(0), jnp.minimum(inside, self.size - inside) >> 1
        cities, turn, *_ = jax.lax.fori_loop(zero, swaps, swap, (self.cities, self.turn, *pair(self.cities, zero)))
        return Tour(cities, turn, self.size)
