"""Whole runs as plain JAX, for the caller's own `jit`, `vmap` and `grad`."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import has_nan, is_traced
from jaxcomp.core.device import on_cpu
from jaxcomp.core.loops import DIFFERENTIABLE
from jaxcomp.core.model import Model, with_array_leaves
from jaxcomp.core.replaceable import replacing
from jaxcomp.core.rows import Rows, as_rows
from jaxcomp.fast import accelerated
from jaxcomp.models.maps.prototypes import PrototypeModel
from jaxcomp.runs import stages
from jaxcomp.runs.checkpoints import differences
from jaxcomp.runs.own_code import current_fingerprint, own_code


def train(model: Model, data: Any, key: PRNGKeyArray) -> Any:
    """The state after `init`, every step and `finish`. Pure, so it works under `jit`, `vmap` and `grad`.

    With `jax.random.key(seed)` it is the training of `fit(..., seed=seed)`, and takes the same fast paths.

    Args:
        model: The `model` of `model.prepare(data)`. A map with all its fields given needs no `prepare`.
        data: The `data` of the same result, or for such a map an array of rows.
        key: A JAX random key.

    >>> import jaxcomp as jc, jax, numpy as np
    >>> x = np.random.default_rng(0).random((500, 2))
    >>> som = jc.SOM((5, 5), rate=0.1, radius=1.0, steps=2000)
    >>> state = jax.jit(jc.train)(som, x, jax.random.key(0))
    >>> bool(som.measure(state, x)["quantization_error"] < 0.15)
    True
    """
    if not isinstance(model, Model):
        raise ValueError(f"train needs a model, such as SOM(...), got {model!r}")
    if isinstance(key, int):
        raise ValueError(f"train needs a random key, not a seed: pass jax.random.key({key})")
    for code in own_code(model):
        current_fingerprint(code)
    words = jax.random.key_data(key)
    words = words if words.shape == (2,) else jax.random.bits(key, (2,), jnp.uint32)
    # Only traced values are arguments of `run`, so that a gradient still sees how many steps there are.
    leaves, structure = jax.tree.flatten((model, data, words, model.duration))
    traced = [place for place, leaf in enumerate(leaves) if is_traced(leaf)]

    def arguments(values: Sequence[Any]) -> Any:
        return jax.tree.unflatten(structure, _replaced(leaves, traced, values))

    @jax.custom_jvp
    def run(*values: Any) -> Any:
        model, data, words, steps = arguments(values)
        if _is_bare_table(model, data) and not is_traced(data):
            data = Rows(data, complete=not has_nan(np.asarray(data)))
        return _train_fast(with_array_leaves(model), data, words, jnp.asarray(steps, jnp.int32), on_cpu())

    def run_with_tangents(values: Sequence[Any], tangents: Sequence[Any]) -> Any:
        """The plain equations, which are differentiable where the fast paths are not."""
        varied = [place for place, tangent in enumerate(tangents) if not isinstance(tangent, SymbolicZero)]

        def plain(*changed: Any) -> Any:
            model, data, words, steps = arguments(_replaced(values, varied, changed))
            return _train(model, jax.tree.map(jnp.asarray, data), words, steps)

        with replacing(DIFFERENTIABLE):
            return jax.jvp(plain, [values[place] for place in varied], [tangents[place] for place in varied])

    run.defjvp(run_with_tangents, symbolic_zeros=True)
    return run(*(leaves[place] for place in traced))


def stack[M](models: Iterable[M]) -> M:
    """One model whose numbers have a leading axis with an entry for each of the models, ready for `jax.vmap`.

    The models may differ in their numbers, but not in their class, sizes, names or kinds of schedule.

    >>> import jaxcomp as jc
    >>> jc.stack([jc.SOM((5, 5), rate=rate) for rate in (0.25, 0.5)]).rate.tolist()
    [0.25, 0.5]
    """
    listed = [with_array_leaves(model) for model in models]
    if not listed:
        raise ValueError("there are no models to stack")
    forms = [
        jax.tree.map(lambda leaf: f"numbers of shape {leaf.shape}" if leaf.ndim else "a number", m) for m in listed
    ]
    for place, form in enumerate(forms):
        if changes := "; ".join(differences(forms[0], form, "the model")):
            raise ValueError(f"model {place} cannot be stacked on model 0: {changes}. Only sweep can vary that")
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *listed)


def _train(model: Model, data: Any, key: Array, steps: Any) -> Any:
    state = stages.advance(model, key, stages.init(model, key, None, data), data, 0, steps)[0]
    return stages.finish(model, key, state, data)


@functools.partial(jax.jit, static_argnums=4)
def _train_fast(model: Model, data: Any, key: Array, steps: Array, is_cpu: bool) -> Any:
    def train_one(model: Model, data: Any, key: Array, steps: Array) -> Any:
        def on(data: Any) -> Callable[[], Any]:
            return lambda: _train(accelerated(model, data), data, key, steps)

        if not _is_bare_table(model, data):
            return on(data)()
        x = as_rows(data).x
        return jax.lax.cond(jnp.isnan(x).any(), on(Rows(x)), on(Rows(x, complete=True)))

    # On a CPU, `vmap` would turn each slice into a gather and run both sides of each branch.
    return (jax.custom_batching.sequential_vmap(train_one) if is_cpu else train_one)(model, data, key, steps)


def _is_bare_table(model: Model, data: Any) -> bool:
    """Whether the data is an array that might have missing values, whose masks would slow down training."""
    return isinstance(model, PrototypeModel) and hasattr(data, "shape") and jnp.issubdtype(data.dtype, jnp.floating)


def _replaced(items: Sequence[Any], places: Sequence[int], values: Sequence[Any]) -> list[Any]:
    new = dict(zip(places, values, strict=True))
    return [new.get(place, item) for place, item in enumerate(items)]
