"""The connected components of a graph, in compiled code."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxcomp.core.elements import get


def component_roots(nodes: int, ends: Int[Array, " edges"], other_ends: Int[Array, " edges"]) -> Int[Array, " nodes"]:
    """For each node, the lowest node of its component. An edge from a node to itself serves as padding.

    >>> component_roots(5, jnp.array([4, 1]), jnp.array([3, 3])).tolist()
    [0, 1, 2, 1, 1]
    """

    def until_stable(update: Callable[[Array], Array], roots: Array) -> Array:
        def changed(pair: tuple[Array, Array]) -> Array:
            return (pair[0] != pair[1]).any()

        return jax.lax.while_loop(changed, lambda pair: (pair[1], update(pair[1])), (roots - 1, roots))[1]

    def merge(roots: Array) -> Array:
        """Hang each tree under the lowest one that it touches, then point every node at its new root."""
        one, other = get(roots, ends), get(roots, other_ends)
        roots = roots.at[jnp.maximum(one, other)].min(jnp.minimum(one, other), mode="promise_in_bounds")
        return until_stable(lambda roots: get(roots, roots), roots)

    return until_stable(merge, jnp.arange(nodes, dtype=jnp.int32))
