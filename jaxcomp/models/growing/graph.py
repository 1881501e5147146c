"""The two forms of a growing gas: slots of fixed size during training, and a graph of the live units after it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxcomp.core.components import component_roots
from jaxcomp.core.model import Metrics
from jaxcomp.core.pytree import pytree
from jaxcomp.models.growing.edges import Edges
from jaxcomp.models.maps.scores import Matches

_MATRIX_CELLS = 2**23


@pytree
class GasState:
    """A gas in training: a slot for each unit that it may ever have. `alive` marks those in use."""

    weights: Float[Any, "slots features"]
    alive: Bool[Any, " slots"]
    errors: Float[Any, " slots"]
    utilities: Float[Any, " slots"] | None
    edges: Edges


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

    @staticmethod
    def of(state: GasState, roots: Any = None) -> "GasGraph":
        """On the host. `roots` are those of `graph_scores`, if they are at hand."""
        alive = np.asarray(state.alive)
        ends, ages = state.edges.listed()
        roots = np.asarray(_roots_of(state) if roots is None else roots)[alive]
        by_size = np.argsort(np.argsort(-np.bincount(roots), kind="stable"))
        weights = np.where(np.isnan(state.errors).any(), np.nan, np.asarray(state.weights)[alive])
        return GasGraph(weights, (np.cumsum(alive) - 1)[ends], ages, by_size[roots])


def graph_scores(state: GasState | GasGraph, matches: Matches) -> Metrics:
    """The graph's size, and the share of rows whose two best units it does not join."""
    slots, (first, second) = len(state.weights), matches.units.T
    alive = state.alive if isinstance(state, GasState) else jnp.ones(slots, bool)
    low, high = state.edges.ends() if isinstance(state, GasState) else state.edges.T
    roots = component_roots(slots, low, high)
    joined = _are_edges(jnp.minimum(first, second), jnp.maximum(first, second), low, high, slots)
    return {
        "units": jnp.count_nonzero(alive),
        "components": jnp.count_nonzero(alive & (roots == jnp.arange(slots, dtype=roots.dtype))),
        "topographic_error": matches.mean(~joined),
        "edges": jnp.count_nonzero(low != high),
        "roots": roots,
    }


@jax.jit
def _roots_of(state: GasState) -> Array:
    return component_roots(len(state.alive), *state.edges.ends())


def _are_edges(first: Array, second: Array, low: Array, high: Array, slots: int) -> Bool[Array, " pairs"]:
    """Look the pairs up in the adjacency matrix, which is built a band of rows at a time."""
    height = min(slots, _MATRIX_CELLS // slots)

    def look_up(band: Array, joined: Array) -> Array:
        top = jnp.int32(band * height)
        matrix = (
            jnp.zeros((height, slots), bool).at[low - top, high].set(True, mode="drop", wrap_negative_indices=False)
        )
        return joined | matrix.at[first - top, second].get(mode="fill", fill_value=False, wrap_negative_indices=False)

    return jax.lax.fori_loop(0, first.max() // height + 1, look_up, jnp.zeros(len(first), bool))
