"""Learning vector quantization: competitive learning in which each unit stands for a class."""

import dataclasses
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxcomp.core.arrays import namespace
from jaxcomp.core.distances import DISTANCES, Distance
from jaxcomp.core.elements import get
from jaxcomp.core.lattice import MOST_UNITS
from jaxcomp.core.model import Goal, Metrics, required
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.rows import Rows, as_rows
from jaxcomp.core.schedules import Linear, Scheduled
from jaxcomp.data.encoding import Encoding
from jaxcomp.models.maps.prototypes import PrototypeModel, default_steps, moved
from jaxcomp.models.maps.scores import Matches
from jaxcomp.models.maps.starts import from_samples
from jaxcomp.search.winner import winner


@pytree
class LVQState:
    """Each unit's weights and class: a code in training, and the caller's label in `run.state`."""

    weights: Float[Any, "units features"]
    labels: Any


@pytree
class LVQ(PrototypeModel):
    """LVQ1. The winner moves toward a sample of its own class, and away from any other: `w += ±rate(t) (x - w)`.

    Data is `(x, y)`, and `predict` gives the winner's class. Units are ordered by class.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.LVQ(), ([[0], [1], [9], [10]], ["low", "low", "high", "high"]))
    >>> run.predict([[2], [7]]).tolist()
    ['low', 'high']
    """

    goals: ClassVar[dict[str, Goal]] = {"accuracy": "max", **PrototypeModel.goals}
    target: ClassVar[str] = "classification"

    units_per_class: int | None = param(None, "units for each class", static=True, at_least=1)
    rate: Scheduled = param(Linear(0.05, 0.0), "share of the way that the winner moves", at_least=0)
    steps: int | None = param(None, "samples to learn from", at_least=0)
    distance: Distance = param("euclidean", "between a sample and a unit", choices=DISTANCES)
    start: Any = param("samples", "first weights: samples of each unit's class", choices=("samples",))
    classes: int | None = param(None, "number of classes, counted in the data", static=True, at_least=1)

    @property
    def unit_count(self) -> int:
        return required(self, "classes") * required(self, "units_per_class")

    def with_defaults(self, rows: Rows) -> Self:
        """For each class, half the square root of the number of rows in the median one."""
        codes = np.asarray(rows.y)
        counts = np.bincount(codes)
        if rows.weight is not None and not np.bincount(codes, rows.weight).all():
            raise ValueError("LVQ: every class needs a row with a sample_weight above 0")
        suited = np.sqrt(np.median(counts)) / 2 if isinstance(self.start, str) else len(self.start) / len(counts)
        each = self.units_per_class or max(1, round(suited))
        if each * len(counts) > MOST_UNITS:
            raise ValueError(f"LVQ: {each:,} units for each of {len(counts)} classes are more than {MOST_UNITS:,}")
        steps = default_steps(each * len(counts)) if self.steps is None else self.steps
        return dataclasses.replace(self, classes=len(counts), units_per_class=each, steps=steps)

    def init(self, key: PRNGKeyArray, data: Any) -> LVQState:
        x, y, weight = as_rows(data)
        codes, each = jnp.arange(required(self, "classes"), dtype=jnp.int32), required(self, "units_per_class")

        def samples_of(code: Array) -> Array:
            members = (y == code).astype(float)
            return from_samples(key, Rows(x, None, members if weight is None else members * weight), each)

        weights = jax.lax.map(samples_of, codes) if isinstance(self.start, str) else jnp.asarray(self.start, float)
        return LVQState(weights.reshape(self.unit_count, -1), jnp.repeat(codes, each))

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> tuple[Array, Array]:
        rows = as_rows(data)
        index = self.row_at(key, rows, t)
        return get(rows.x, index), get(rows.y, index)

    def step(self, state: LVQState, sample: tuple[Array, Array], t: ArrayLike) -> LVQState:
        x, label = sample
        best = winner(state.weights, x, self.distance)
        pull = self.pull(state, best, label, self.at(self.rate, t))
        pulls = jnp.where(jnp.arange(len(state.weights), dtype=best.dtype) == best, pull, 0)
        return LVQState(moved(state.weights, x, pulls), state.labels)

    def pull(self, state: LVQState, winner: Array, label: Array, rate: Array) -> Array:
        """The share of the way that the winner moves, which is negative if its class is wrong."""
        return jnp.where(get(state.labels, winner) == label, rate, -rate)

    def predict(self, state: LVQState, x: Any) -> Int[Array, " rows"]:
        units = super().predict(state, x)
        return namespace(units).asarray(state.labels)[units]

    def own_metrics(self, state: LVQState, matches: Matches) -> Metrics:
        if matches.rows.y is None:
            return {}
        return {"accuracy": matches.mean(state.labels[matches.units[:, 0]] == matches.rows.y)}

    def export(self, state: LVQState, encoding: Encoding) -> LVQState:
        return LVQState(encoding.x.decode(state.weights), encoding.decode_target(state.labels))
