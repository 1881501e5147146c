"""The protocol that every model follows, and all that the driver knows about models."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.rows import as_rows
from jaxcomp.core.sampling import random_index
from jaxcomp.core.schedules import Scheduled, evaluate, progress_at
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import float_dtype
from jaxcomp.host.memo import Memo

Goal = Literal["min", "max"] | None

MOST_STEPS = 2**31 - 2**20
"""Steps are counted in int32, with room for the last block."""


class Prepared(NamedTuple):
    """What `Model.prepare` returns.

    Attributes:
        model: The model with every default filled in, in internal units.
        data: The pytree of arrays that `init`, `draw` and `score` read. Runs that share these very arrays can share
            a compiled block, so build them through `Dataset.table` or `Dataset.shared`.
        encoding: What is needed on the host to read new data and to return to the caller's units. Saved with the run.
        validation: Held-out data in the form of `data`, or None.
        settings: The model in the caller's units, where that differs from `model`. It becomes `run.model`.
        stream: A `Stream` of all the rows, where `data` is only a sample to start from. `proceed` and `score` get it in
            place of `data`.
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
    `score`. The rest has defaults that suit a model which learns from one random row at a time.
    """

    goals: ClassVar[dict[str, Goal]] = {}
    """Each metric, and whether less or more is better. The first that a run has ranks a sweep by default."""

    # On the host, before anything is compiled.

    def prepare(self, data: Any) -> Prepared:
        """Check and encode the data, and fill in the defaults that depend on it. `data` may be a `Dataset`."""
        dataset = Dataset.of(data)
        dataset.refuse(self, "sample_weight")
        rows, encoding, validation = dataset.table(center=False)
        return Prepared(self, rows.x, encoding, None if validation is None else validation.x)

    @property
    def duration(self) -> Any:
        """The number of steps in a whole run: the field `steps`, unless a model counts epochs or passes."""
        return required(self, "steps")

    def block(self, data: Any) -> int:
        """`advance` always starts at a multiple of this, so a tuned path can work on so many steps at once."""
        return 1

    def lanes(self, data: Any) -> int:
        """How many runs are worth putting under one `vmap` on a CPU core. With 1, runs are not vmapped there."""
        return 1

    # Pure functions: they work under jit, vmap and scan, with any number in the model traced.

    def init(self, key: PRNGKeyArray, data: Any) -> Any:
        """The state before the first step."""
        raise NotImplementedError

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Any:
        """What step `t` consumes. `key` is the same at every step of a run."""
        x = as_rows(data).x
        return x[random_index(key, t, len(x))]

    def step(self, state: Any, sample: Any, t: ArrayLike) -> Any:
        """The state after one update."""
        raise NotImplementedError

    def advance(self, state: Any, key: PRNGKeyArray, data: Any, start: Array, stop: Array) -> Any:
        """The state after steps `start` to `stop - 1`, or fewer once it is `done`.

        Override it with a faster path to the same result. Its bits must not depend on how a run is cut into calls.
        """

        def update(carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, t = carry
            return self.step(state, self.draw(key, data, t), t), t + 1

        def unfinished(carry: tuple[Any, Array]) -> Array:
            return (carry[1] < stop) & jnp.logical_not(self.done(carry[0]))

        return jax.lax.while_loop(unfinished, update, (state, start))[0]

    def done(self, state: Any) -> ArrayLike:
        """Whether the run has converged before its last step."""
        return False

    def finish(self, state: Any, data: Any) -> Any:
        """The usable result of a state, such as after a final solve. Training goes on from the state before it."""
        return state

    def predict(self, state: Any, x: Any) -> Any:
        """The model's answer for each row of `x`, in the units of `state`."""
        raise ValueError(f"{type(self).__name__} makes no predictions; read its state")

    def at(self, value: Scheduled, t: ArrayLike) -> Array:
        """A schedule or constant at step `t`, or at each of an array of steps."""
        return evaluate(value, progress_at(t, self.duration))

    # On the host, around the pure functions. `memo` is shared by the runs of a sweep that have the same data.

    def begin(self, key: PRNGKeyArray, data: Any, memo: Memo) -> Any:
        """The compiled `init`. Override it to share a costly start between runs."""
        return compiled_init(with_array_leaves(self), key, data)

    def proceed(self, state: Any, data: Any, start: int, stop: int) -> Any:
        """`advance` driven from the host, where that is faster for a run on its own; or None, for the compiled one."""
        return None

    def conclude(self, state: Any, data: Any, memo: Memo) -> Any:
        """The compiled `finish`. Override it to share work between runs, or to solve in float64."""
        return state if type(self).finish is Model.finish else _compiled_finish(with_array_leaves(self), state, data)

    # On the host, with a finished state of NumPy arrays in internal units.

    def diverged(self, state: Any) -> bool:
        """Whether the state is beyond use."""
        return not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state))

    def score(self, state: Any, data: Any, encoding: Any) -> dict[str, Any]:
        """Measurements on training or validation data: scalars become `run.metrics`, arrays `run.details`."""
        raise NotImplementedError

    def export(self, state: Any, encoding: Any) -> Any:
        """The state in the caller's units: `run.state`."""
        return state

    def answer(self, state: Any, x: Any, encoding: Any) -> Any:
        """`predict` from the caller's rows to the caller's units: `run.predict`."""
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


@jax.jit
def compiled_init(model: Model, key: PRNGKeyArray, data: Any) -> Any:
    # A weakly typed leaf turns strong in the first step, which would compile the loop twice.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), model.init(key, data))


@jax.jit
def _compiled_finish(model: Model, state: Any, data: Any) -> Any:
    return model.finish(state, data)
