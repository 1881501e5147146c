"""The ring during a pass: a doubly linked list, in which a unit is created or deleted in constant time."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxcomp.core.elements import get, put


class Links(NamedTuple):
    """Each slot's weights and its two neighbors on the ring. An empty slot is linked to itself."""

    weights: Float[Array, "slots dimensions"]
    following: Int[Array, " slots"]
    preceding: Int[Array, " slots"]

    @staticmethod
    def of(weights: Array, order: Array, units: Array) -> "Links":
        """The ring through the first `units` slots of the permutation `order`."""
        turn = jnp.arange(len(order), dtype=order.dtype)
        next_turn = jnp.where(turn < units, (turn + 1) % units, turn)
        following = turn.at[order].set(order[next_turn], unique_indices=True)
        return Links(weights, following, turn.at[following].set(turn, unique_indices=True))

    def order(self, units: Array) -> Int[Array, " slots"]:
        """The inverse of `of`, for a ring whose empty slots are its last."""

        def walk(turn: Array, order: Array) -> Array:
            return put(order, turn, get(self.following, get(order, turn - 1)))

        return jax.lax.fori_loop(jnp.int32(1), units, walk, jnp.arange(len(self.following), dtype=jnp.int32))

    def join(self, one: Array, other: Array) -> "Links":
        """With `other` right after `one`."""
        return self._replace(following=put(self.following, one, other), preceding=put(self.preceding, other, one))

    def move(self, unit: Array, target: Array, pull: Array) -> "Links":
        weights = get(self.weights, unit)
        return self._replace(weights=put(self.weights, unit, weights + pull * (target - weights)))
