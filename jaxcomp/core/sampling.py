"""Random draws that depend on a run's key and the step alone.

`jax.random.fold_in` and `randint` cost as much as a whole step of a small map, and a good part of its compilation.
Choosing a row needs far less, so these draws hash the key with a counter, in a dozen integer operations.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jaxcomp.core.rows import Rows

_TICKETS = 2**30

key_from = functools.partial(jax.random.wrap_key_data, impl="threefry2x32")


def random_bits(key: PRNGKeyArray, counter: ArrayLike) -> UInt32[Array, "..."]:
    """32 well-mixed bits for each counter. Under one key, different counters never give the same bits."""
    words = jax.random.key_data(key)
    first = _mix(words[0] ^ _mix(words[-1] + jnp.uint32(0x9E3779B9)))
    return _mix(_mix(jnp.asarray(counter).astype(jnp.uint32) + first) ^ _mix(first + words[-1]))


def random_index(key: PRNGKeyArray, counter: ArrayLike, count: ArrayLike) -> Int[Array, "..."]:
    """An index below `count` for each counter, drawn with replacement."""
    return jax.lax.rem(random_bits(key, counter), jnp.asarray(count).astype(jnp.uint32)).astype(jnp.int32)


def random_uniform(key: PRNGKeyArray, counter: ArrayLike) -> Float[Array, "..."]:
    """A number in [0, 1) for each counter, the same in float32 and float64."""
    return (random_bits(key, counter) >> 8).astype(float) / 2**24


def random_row(key: PRNGKeyArray, counter: ArrayLike, rows: Rows) -> Int[Array, "..."]:
    """The index of a row for each counter, drawn with replacement and in proportion to the rows' weights."""
    if rows.weight is None:
        return random_index(key, counter, len(rows.x))
    tickets = lottery_tickets(rows.weight) if rows.tickets is None else rows.tickets
    return jnp.searchsorted(tickets, random_index(key, counter, tickets[-1]), side="right")


def lottery_tickets(weight: Float[Any, " rows"]) -> Int[Any, " rows"]:
    """The running total of each row's tickets. Whole numbers add up exactly, so a row of weight 0 is never drawn."""
    shares = weight / weight.max()
    return (shares * (_TICKETS / shares.sum())).round().astype(jnp.int32).cumsum(dtype=jnp.int32)


def _mix(bits: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """MurmurHash3's finalizer: a bijection in which every input bit moves every output bit."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
