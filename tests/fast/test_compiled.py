"""What the speed on a CPU needs from XLA. Losing any of it would change no result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.core.model import with_array_leaves
from jaxcomp.fast import accelerated
from tests.compiled import copies_in_inner_loops, dispatched_loops

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="reads the code compiled for a CPU")
X = np.random.default_rng(0).random((3000, 3))


def compiled_advance(model, x):
    model, data, *_ = model.prepare(x)
    fast, key, step = with_array_leaves(accelerated(model, data)), jax.random.key(0), np.int32(0)
    return (
        jax.jit(type(fast).advance).lower(fast, jax.eval_shape(model.init, key, data), key, data, step, step).compile()
    )


def compiled_loop(update):
    return (
        jax.jit(lambda values, steps: jax.lax.fori_loop(0, steps, update, values)).lower(jnp.zeros(5000), 9).compile()
    )


def test_a_copy_in_a_loop_is_caught():
    """A rotation cannot be done in place."""
    assert copies_in_inner_loops(compiled_loop(lambda i, values: jnp.roll(values, 1)), 5000)
    assert not copies_in_inner_loops(compiled_loop(lambda i, values: values.at[i].set(1.0)), 5000)


def test_a_loop_outside_a_kernel_is_caught():
    """No kernel can hold a sort."""
    assert dispatched_loops(compiled_loop(lambda i, values: jnp.sort(values.at[i].set(1.0)))) == 1


@pytest.mark.parametrize(
    "model",
    [jc.SOM((30, 30)), jc.NeuralGas(300), jc.GrowingNeuralGas(300), jc.TSPRing()],
    ids=lambda model: type(model).__name__,
)
def test_the_loop_over_samples_is_one_kernel(model):
    """Only the loop over blocks of samples, or over passes, may be left to XLA's runtime."""
    assert dispatched_loops(compiled_advance(model, X)) <= 1


def test_a_gas_never_copies_its_table_of_edges_at_a_step():
    class Changed(jc.GrowingNeuralGas):
        def step(self, state, x, t):
            return super().step(state, 2 * x, t)

    for model in (jc.GrowingNeuralGas(300), Changed(300)):
        rows = len(model.prepare(X).model.init(jax.random.key(0), X).edges.links)
        assert copies_in_inner_loops(compiled_advance(model, X), f"{rows},4") == []
