"""The general fast path, for any `step` that compares a row with a matrix of `weights`, (units, features).

XLA's CPU code is slow along a short last axis, and its `argmin` is a scalar loop. So the step is traced, and evaluated
again operation by operation with equivalents that work along the units. Each equivalent transposes its operands and its
result, and XLA cancels the transposes between two of them, which leaves the weights as (features, units) throughout.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal, jaxprs_in_params
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.loops import repeat
from jaxcomp.core.model import Model
from jaxcomp.fast.registry import fast_path
from jaxcomp.hints import barrier
from jaxcomp.search.dissimilarity import fold_features
from jaxcomp.search.winner import LONGEST_SHORT_ROW, argmin

Shape = tuple[int, ...]

_MOST_VALUES = 2**17  # Larger weights leave the cache, and XLA's own code spreads them over threads.
_ELEMENTWISE = {"abs", "add", "div", "integer_pow", "max", "min", "mul", "neg", "select_n", "sign", "square", "sub"}


@fast_path(cpu_only=True)
class FeaturesFirst(Model):
    def advance(self, state: Any, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> Any:
        shape: Shape = getattr(getattr(state, "weights", None), "shape", ())
        if len(shape) != 2 or not 1 < shape[1] <= LONGEST_SHORT_ROW or not 16 <= shape[0] <= _MOST_VALUES / shape[1]:
            return super().advance(state, key, data, start, stop)
        update = jax.make_jaxpr(lambda t, state: self.step(state, self.draw(key, data, t), t), return_shape=True)
        traced, result = update(jnp.int32(0), state)
        first, structure = jax.tree.flatten(state)
        if len({jax.tree.structure(result), structure}) > 1 or any(_hides_weights(one, shape) for one in traced.eqns):
            return super().advance(state, key, data, start, stop)

        def turned(leaves: list[Array], turn: Callable[[Array], Array] = jnp.transpose) -> list[Array]:
            return [turn(leaf) if jnp.shape(old) == shape else leaf for leaf, old in zip(leaves, first, strict=True)]

        def done(carried: list[Array]) -> Any:
            return self.done(jax.tree.unflatten(structure, turned(carried)))

        def step(t: Array, carried: list[Array]) -> list[Array]:
            return turned(_evaluate(traced, shape, t, *turned(carried)))

        last = repeat(start, stop, step, turned(first, lambda leaf: _in_order(leaf.T)), done)
        return jax.tree.unflatten(structure, turned(last, lambda leaf: _in_order(leaf).T))


def _in_order(matrix: Array) -> Array:
    """The same matrix, stored row by row. XLA would otherwise undo a transpose by storing it column by column."""
    return barrier(matrix.ravel()).reshape(matrix.shape)


def _hides_weights(equation: Any, shape: Shape) -> bool:
    """Whether the weights pass through a loop or a branch, for which they would be transposed at every step."""
    inner = list(jaxprs_in_params(equation.params))
    if equation.primitive.name == "jit":
        return any(_hides_weights(one, shape) for one in inner[0].eqns)
    return bool(inner) and shape in map(_shape, equation.invars) and not _sets_one_row(equation, shape)


def _evaluate(traced: ClosedJaxpr, shape: Shape, *arguments: Array) -> list[Array]:
    jaxpr = traced.jaxpr
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*traced.consts, *arguments), strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for equation in jaxpr.eqns:
        with equation.ctx.manager:
            results = _equivalent(equation, shape)(*map(read, equation.invars))
        values.update(zip(equation.outvars, results if equation.primitive.multiple_results else [results], strict=True))
    return list(map(read, jaxpr.outvars))


def _equivalent(equation: Any, shape: Shape) -> Callable[..., Any]:
    """A function that gives the result of an equation, with the features first where that is faster."""
    name, params, shapes = equation.primitive.name, equation.params, list(map(_shape, equation.invars))
    plain = functools.partial(equation.primitive.bind, **equation.primitive.get_bind_params(params))
    is_float = bool(shapes) and jnp.issubdtype(equation.invars[0].aval.dtype, jnp.floating)
    if name == "jit":
        return functools.partial(_evaluate, params["jaxpr"], shape)
    if name in _ELEMENTWISE and _shape(equation.outvars[0]) == shape:
        return lambda *operands: (
            plain(*(barrier(a).T if jnp.shape(a) == (shape[0], 1) else jnp.transpose(a) for a in operands)).T
        )
    if name == "reduce_sum" and shapes == [shape] and tuple(params["axes"]) == (1,) and is_float:
        return lambda terms: fold_features(lambda term: term, jnp.add, (terms.T,))
    if name == "argmin" and len(shapes[0]) == 1 and is_float:  # `jnp.argmin` picks a NaN if there is one.
        return lambda values: argmin(jnp.where(values == values, values, -jnp.inf)).astype(params["index_dtype"])
    if _sets_one_row(equation, shape):
        return functools.partial(_with_row, adds=name == "scatter-add")
    return plain


def _sets_one_row(equation: Any, shape: Shape) -> bool:
    """Whether this is `weights.at[unit].set(row)` or `.add(row)`."""
    is_scatter = equation.primitive.name in ("scatter", "scatter-add") and equation.params["mode"].name != "CLIP"
    if not (is_scatter and list(map(_shape, equation.invars)) == [shape, (1,), shape[1:]]):
        return False
    axes = equation.params["dimension_numbers"]
    return axes.inserted_window_dims == axes.scatter_dims_to_operand_dims == (0,)


def _with_row(matrix: Array, index: Array, row: Array, adds: bool) -> Array:
    chosen, columns = jnp.arange(len(matrix), dtype=index.dtype)[None] == index[0], matrix.T
    return jnp.where(chosen, barrier(row)[:, None] + (columns if adds else 0), columns).T


def _shape(variable: Any) -> Shape:
    return getattr(variable.aval, "shape", ())
