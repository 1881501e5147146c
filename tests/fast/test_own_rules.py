"""The general fast path gives the result of the plain loop, for rules written in any of the usual ways."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.fast import accelerated


class State(NamedTuple):
    weights: jax.Array
    trace: jax.Array


def closest(weights, x):
    return jnp.argmin(jnp.sum((x - weights) ** 2, axis=1))


def pull_all(weights, trace, x):
    pulls = jnp.exp(-jnp.abs(jnp.arange(len(weights)) - closest(weights, x)))
    return weights + 0.1 * pulls[:, None] * (x - weights), trace


def add_to_a_row(weights, trace, x):
    unit = jnp.abs(x - weights).sum(1).argmin()
    return weights.at[unit].add(0.1 * (x - weights[unit])), trace


def set_rows_from_the_end_and_out_of_bounds(weights, trace, x):
    unit = closest(weights, x)
    return weights.at[-1 - unit].set(x).at[unit + 10].set(-x), trace


def with_momentum(weights, trace, x):
    trace = 0.9 * trace + jax.nn.softmax(-jnp.linalg.norm(x - weights, axis=1))[:, None] * (x - weights)
    return jnp.clip(weights + 0.05 * trace, -1, 1), trace


def by_products_and_column_sums(weights, trace, x):
    grown = weights + 0.1 * jnp.outer(jnp.arange(len(weights)) == (weights @ x).argmax(), x)
    return grown / jnp.sqrt((grown**2).sum(0)), trace - weights.sum(1, keepdims=True)


def in_a_branch(weights, trace, x):
    return jax.lax.cond(x[0] > 0, pull_all, with_momentum, weights, trace, x)


def with_ties_and_nan(weights, trace, x):
    scores = jnp.round((x - weights).sum(1)).at[7].set(jnp.where(x[0] > 0, jnp.nan, 0))
    return weights.at[scores.argmin()].add(x), trace


RULES = [
    pull_all,
    add_to_a_row,
    set_rows_from_the_end_and_out_of_bounds,
    with_momentum,
    by_products_and_column_sums,
    in_a_branch,
    with_ties_and_nan,
]


@jc.pytree
class Own(jc.Model):
    rule: object = jc.param(static=True)
    steps: int = 30

    def step(self, state, x, t):
        return State(*self.rule(*state, x))


@pytest.mark.parametrize("features", [3, 20], ids=["narrow", "square"])
@pytest.mark.parametrize("rule", RULES)
def test_it_matches_the_plain_loop(rule, features):
    x = np.random.default_rng(0).normal(size=(50, features))
    with jax.enable_x64(True):
        arguments = State(x[:20], 0 * x[:20]), jax.random.key(0), x, 0, 30
        plain, fast = (jax.jit(model.advance).trace(*arguments) for model in (Own(rule), accelerated(Own(rule))))
        assert ("optimization_barrier" in str(fast.jaxpr)) == (rule is not in_a_branch)
        np.testing.assert_allclose(*(one.lower().compile()(*arguments) for one in (fast, plain)), 1e-9, 1e-9)
