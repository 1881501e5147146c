"""The edges of a growing gas: a linked list for each unit, in one table of fixed size.

Following, adding or dropping an edge takes constant time, and a unit may have any number of them. Rows `0` to
`units - 1` head the units' circular lists. An edge is two later rows, one in the list of each of its ends.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Int

from jaxcomp.core.elements import get_now, put
from jaxcomp.core.pytree import pytree

_UNUSED = -1


class Link(NamedTuple):
    """One row of the table: an edge as seen from one of its ends."""

    following: Array
    previous: Array
    neighbor: Array
    age: Array


_FOLLOWING, _PREVIOUS, _NEIGHBOR, _AGE = range(4)


@pytree
class Edges:
    """The table, and the first of its spare rows, which name each other as `following`."""

    links: Int[Any, "rows 4"]
    spare: Int[Any, ""]

    @staticmethod
    def chain(length: int, units: int, capacity: int) -> "Edges":
        """Room for `capacity` edges among `units`, the first `length` of which are joined in a row."""
        first = units + units % 2
        spare = first + 2 * (length - 1)
        used = np.full((spare, 4), _UNUSED, np.int32)
        used[:first, _FOLLOWING] = used[:first, _PREVIOUS] = np.arange(first)
        for unit in range(length):
            neighbors = [other for other in (unit - 1, unit + 1) if 0 <= other < length]
            rows = [first + 2 * unit - (other < unit) for other in neighbors]
            cycle = [unit, *rows]
            used[cycle, _FOLLOWING], used[cycle, _PREVIOUS] = np.roll(cycle, -1), np.roll(cycle, 1)
            used[rows, _NEIGHBOR], used[rows, _AGE] = neighbors, 0
        following = jnp.arange(spare, first + 2 * (capacity + 1), dtype=jnp.int32)[:, None] + 2
        unused = jnp.pad(following, ((0, 0), (0, 3)), constant_values=_UNUSED)
        return Edges(jnp.concatenate([used, unused]), jnp.int32(spare))

    @property
    def full(self) -> Bool[Array, ""]:
        """The last pair of rows is held back, so that an edge can be split while this is false."""
        return self.spare >= len(self.links) - 2

    def link(self, row: Array) -> Link:
        return Link(*get_now(self.links, row))

    def isolated(self, unit: Array) -> Bool[Array, ""]:
        return self.link(unit).following == unit

    def around[T](self, unit: Array, visit: Callable[[Array, Link, "Edges", T], tuple["Edges", T]], carry: T) -> Any:
        """Fold `visit(row, link, edges, carry) -> (edges, carry)` over a unit's edges. It may drop the one it is at."""

        def follow(loop: tuple[Array, Edges, T]) -> tuple[Array, Edges, T]:
            link = loop[1].link(loop[0])
            return link.following, *visit(loop[0], link, *loop[1:])

        return jax.lax.while_loop(lambda loop: loop[0] != unit, follow, (self.link(unit).following, self, carry))[1:]

    def with_age(self, row: Array, age: ArrayLike) -> "Edges":
        ages = jnp.full((2, 1), age, jnp.int32)
        start = (row & ~1, jnp.int32(_AGE))
        return Edges(jax.lax.dynamic_update_slice(self.links, ages, start, allow_negative_indices=False), self.spare)

    def joined(self, first: Array, second: Array) -> "Edges":
        """With a new edge of age 0. The table must not be `full`."""
        links, unused = self.links, self.link(self.spare)
        # The age is 0. Taking it from that read puts the read before the writes, so that they need no copy.
        age = unused.age - _UNUSED
        for row, unit, neighbor in ((self.spare, first, second), (self.spare + 1, second, first)):
            following = get_now(links, unit)[_FOLLOWING]
            links = put(links, row, jnp.stack([following, unit, neighbor, age]))
            links = _write(_write(links, unit, _FOLLOWING, row), following, _PREVIOUS, row)
        return Edges(links, unused.following)

    def without(self, row: Array, link: Link) -> "Edges":
        """Without the edge that has `link` in `row`."""
        links, pair = _bypassed(self.links, link), row & ~1
        links = _bypassed(links, Link(*get_now(links, row ^ 1)))
        return Edges(put(links, pair, jnp.stack([self.spare, pair, *jnp.full(2, _UNUSED, jnp.int32)])), pair)

    def ends(self) -> tuple[Int[Array, " capacity"], Int[Array, " capacity"]]:
        """The lower and the higher unit of each edge. Both are 0 in the unused rows."""
        pairs = self.links.reshape(-1, 2, 4)
        ends = jnp.where(pairs[:, :1, _AGE] != _UNUSED, pairs[:, :, _NEIGHBOR], 0)
        return jnp.minimum(*ends.T), jnp.maximum(*ends.T)

    def listed(self) -> tuple[Int[np.ndarray, "edges 2"], Int[np.ndarray, " edges"]]:
        """On the host: the ends of each edge, the lower first and in order, and its age."""
        pairs = np.asarray(self.links).reshape(-1, 2, 4)
        pairs = pairs[pairs[:, 0, _AGE] != _UNUSED]
        ends = np.sort(pairs[:, :, _NEIGHBOR], axis=1)
        order = np.lexsort(ends.T[::-1])
        return ends[order], pairs[order, 0, _AGE]


def _bypassed(links: Array, link: Link) -> Array:
    return _write(_write(links, link.previous, _FOLLOWING, link.following), link.following, _PREVIOUS, link.previous)


def _write(links: Array, row: Array, column: int, value: Array) -> Array:
    return jax.lax.dynamic_update_slice(
        links, value[None, None], (row, jnp.int32(column)), allow_negative_indices=False
    )
