"""The protocol that every model follows, and all that the driver knows about models."""

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.arrays import float_dtype, precision_of
from jaxcomp.core.elements import get
from jaxcomp.core.loops import repeat
from jaxcomp.core.pytree import register
from jaxcomp.core.rows import as_rows
from jaxcomp.core.sampling import random_row
from jaxcomp.core.schedules import Scheduled, evaluate, progress_at
from jaxcomp.data.dataset import Dataset

Goal = Literal["min", "max"] | None
Metrics = dict[str, Any]

MOST_STEPS = 2**31 - 2**20
"""Steps are counted in int32, with room for the last block."""


class Prepared(NamedTuple):
    """What `Model.prepare` returns.

    Attributes:
        model: The model with every default filled in, in internal units.
        data: The pytree of arrays that `init`, `draw` and `measure` read. Only runs that share these very arrays can
            be batched, so build them through `Dataset.table` or `Dataset.shared`.
        encoding: What is needed to read new data and to return to the caller's units. It is saved with the run.
        validation: Held-out data in the form of `data`, or None.
        settings: The model in the caller's units, where that differs from `model`. It becomes `run.model`.
        stream: A `Stream` of all the rows, where `data` is only a sample to start from.
    """

    model: Any
    data: Any
    encoding: Any = None
    validation: Any = None
    settings: Any = None
    stream: Any = None


class Model:
    """A frozen pytree of hyperparameters, with pure functions over a state.

    A subclass is decorated with `pytree`, has a `steps` field, declares its `goals`, and writes `init`, `step` and
    `measure`. The other methods have defaults that suit a model which learns from one random row at a time. Whichever
    method a subclass overrides is the one that runs.
    """

    goals: ClassVar[dict[str, Goal]] = {}
    """Each metric, and whether less or more is better. The first that a run has ranks a sweep by default."""

    def __init_subclass__(cls) -> None:
        register(cls)  # So that a subclass which adds no field needs no decorator.

    # Pure functions: they work under jit, vmap and scan, with any number in the model traced.

    def init(self, key: PRNGKeyArray, data: Any) -> Any:
        """The state before the first step."""
        raise NotImplementedError

    def step(self, state: Any, sample: Any, t: ArrayLike) -> Any:
        """The state after one update."""
        raise NotImplementedError

    def measure(self, state: Any, data: Any) -> Metrics:
        """A dict of JAX arrays, for a state during training or after it. Its scalars become `run.metrics`."""
        return {}

    @property
    def duration(self) -> Any:
        """The number of steps in a whole run: the field `steps`, unless a model counts epochs or passes."""
        return required(self, "steps")

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Any:
        """What step `t` consumes. `key` is the same at every step of a run."""
        rows = as_rows(data)
        return get(rows.x, random_row(key, t, rows))

    def done(self, state: Any) -> ArrayLike:
        """Whether the run has converged before its last step."""
        return False

    def advance(self, state: Any, key: PRNGKeyArray, data: Any, start: Any, stop: Any) -> Any:
        """The state after steps `start` to `stop - 1`, or fewer once it is `done`: the loop over `draw` and `step`."""
        return repeat(start, stop, lambda t, state: self.step(state, self.draw(key, data, t), t), state, self.done)

    def finish(self, state: Any, data: Any) -> Any:
        """The usable result of a state, such as after a final solve. Training goes on from the state before it."""
        return state

    def predict(self, state: Any, x: Any) -> Any:
        """The model's answer for each row of `x`, in the units of `state`."""
        raise ValueError(f"{type(self).__name__} makes no predictions; read its state")

    def at(self, value: Scheduled, t: ArrayLike) -> Array:
        """The value of a schedule or a constant at step `t`."""
        return evaluate(value, progress_at(t, self.duration), t)

    # On the host: from the caller's data to the pure functions, and from their results back to the caller.

    def prepare(self, data: Any) -> Prepared:
        """Check and encode the data, and fill in the defaults that depend on it. `data` may be a `Dataset`."""
        dataset = Dataset.of(data)
        dataset.refuse(self, "sample_weight")
        rows, encoding, validation = dataset.table(center=False)
        return Prepared(self, rows.x, encoding, None if validation is None else validation.x)

    def block(self, data: Any) -> int:
        """The driver starts `advance` only at multiples of this, so that it may work on so many steps at once."""
        return 1

    def report(self, state: Any, measured: Metrics, encoding: Any) -> tuple[Any, Metrics]:
        """A finished state and its `measure`, as a run keeps them. Here NumPy can cut padding off, or add digits."""
        return state, measured

    def score(self, state: Any, data: Any, encoding: Any) -> Metrics:
        """`measure` as the host sees it: scalars become `run.metrics`, and arrays `run.details`."""
        with precision_of(state):
            return self.report(state, jax.device_get(compiled(self, "measure")(state, data)), encoding)[1]

    def steps_taken(self, state: Any) -> int | None:
        """For a state that is `done`, if it has counted them. Otherwise `run.step` is where that was noticed."""
        return None

    def diverged(self, state: Any) -> bool:
        """Whether the state is beyond use."""
        return not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))

    def export(self, state: Any, encoding: Any) -> Any:
        """The state in the caller's units: `run.state`."""
        return state

    def answer(self, state: Any, x: Any, encoding: Any) -> Any:
        """`predict` from the caller's rows to the caller's units: `run.predict` and `run.as_function`."""
        return jax.device_get(self.predict(state, x if encoding is None else encoding.x.encode(x)))

    def probabilities(self, state: Any, x: Any, encoding: Any) -> Any:
        """`run.probabilities`, for models that have them."""
        raise ValueError(f"{type(self).__name__} gives no class probabilities")


def required(model: Model, name: str) -> Any:
    """A field whose default depends on the data, once it has a value."""
    if (value := getattr(model, name)) is None:
        raise ValueError(f"{type(model).__name__} has no {name} yet; give it, or use model.prepare(data).model")
    return value


def with_array_leaves(model: Any) -> Any:
    """Every number as an array of the dtype that it is traced with, so that no new value compiles again."""
    dtypes = {"f": float_dtype(), "i": np.dtype(np.int32)}

    def as_array(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array):
            return leaf
        array = np.asarray(leaf)
        return array.astype(dtypes.get(array.dtype.kind, array.dtype), copy=False)

    return jax.tree.map(as_array, model)


def compiled(model: Model, method: str) -> Callable[..., Any]:
    """A model's method under `jit`. Models that differ only in their numbers share the compiled code."""
    return functools.partial(_call, with_array_leaves(model), method)


@functools.partial(jax.jit, static_argnums=1)
def _call(model: Model, method: str, *arguments: Any) -> Any:
    result = getattr(model, method)(*arguments)
    return OrderedDict(result) if isinstance(result, dict) else result  # JAX sorts a plain dict's keys.
