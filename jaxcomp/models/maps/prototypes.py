"""What all models share whose units are points in the data's space."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.arrays import float_dtype, is_traced
from jaxcomp.core.distances import toward
from jaxcomp.core.elements import get
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.model import Goal, Metrics, Model, Prepared, required
from jaxcomp.core.pytree import pytree
from jaxcomp.core.rows import Rows, as_rows
from jaxcomp.core.sampling import random_row
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding
from jaxcomp.host.machine import require_memory
from jaxcomp.models.maps import starts
from jaxcomp.models.maps.rows import prototype_table
from jaxcomp.models.maps.scores import Matches, kept_scores, lattice_scores, usage_scores
from jaxcomp.search.nearest import Nearest, nearest
from jaxcomp.search.paths import Neighbors

ORDERS = ("random", "sequential")


@pytree
class PrototypeState:
    """Each unit's weights. On a lattice, units are in row-major order."""

    weights: Float[Any, "units features"]


class PrototypeModel(Model):
    """A model whose state has `weights`, and whose answer for a row is the winning unit.

    A subclass has the fields `units` and `steps`, and writes `step`. It gets a start from samples, draws in proportion
    to the sample weights, `predict`, the metrics, `jaxcomp.analysis` and the figures. It may declare `distance`,
    `start` and `order` as fields. If its state holds more than weights, it writes `init` with `starting_weights`.
    """

    goals: ClassVar[dict[str, Goal]] = {"quantization_error": "min", "dead_units": "min", "purity": "max"}
    allows_missing: ClassVar[bool] = True
    ranked: ClassVar[int] = 1
    """How many of each row's best units `measure` finds."""
    target: ClassVar[str] = "labels"

    distance: Any = "euclidean"
    start: Any = "samples"
    order: Any = "random"

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", starts.given_weights(self.start))

    @property
    def unit_count(self) -> int:
        """How many units training starts with."""
        return required(self, "units")

    def with_defaults(self, rows: Rows) -> Self:
        """The model with the fields that depend on the data filled in."""
        return self

    def live(self, state: Any) -> Bool[Any, " units"] | None:
        """Which slots of `state.weights` hold units, if not all do."""
        return None

    @property
    def centered(self) -> bool:
        """Whether moving the origin changes nothing. That is unknown for the caller's own distance."""
        return self.distance in ("euclidean", "manhattan", "chebyshev")

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        rows, encoding, validation = dataset.shared(prototype_table, self.centered, self.allows_missing, self.target)
        if self.order != "random" and dataset.sample_weight is not None:
            raise ValueError(
                f"{type(self).__name__}: sample_weight sets how often a row is drawn, so it needs order='random'"
            )
        settings: Any = self.with_defaults(rows)
        size = 8 * settings.unit_count * rows.x.shape[1] * float_dtype().itemsize
        require_memory(size, f"{type(self).__name__}, with {settings.unit_count:,} units,")
        if callable(self.distance):
            _require_one_number(self.distance, rows.x[0])
        if isinstance(settings.start, str):
            return Prepared(settings, rows, encoding, validation)
        settings = dataclasses.replace(settings, start=encoding.x.in_order(settings.start))
        expected = (settings.unit_count, rows.x.shape[1])
        given = np.shape(settings.start)
        if np.prod(given) != np.prod(expected) or expected[0] not in np.cumprod(given):
            raise ValueError(f"start must hold {expected[0]} units of {expected[1]} features, got shape {given}")
        start = encoding.x.encode(np.reshape(settings.start, expected))
        return Prepared(dataclasses.replace(settings, start=start), rows, encoding, validation, settings)

    def starting_weights(self, key: PRNGKeyArray, data: Any) -> Float[Array, "units features"]:
        """The weights that `start` asks for, (units, features)."""
        if not isinstance(self.start, str):
            return jnp.asarray(self.start, float).reshape(self.unit_count, -1)
        draw = {"samples": starts.from_samples, "random": starts.at_random}[self.start]
        return draw(key, as_rows(data), self.unit_count)

    def init(self, key: PRNGKeyArray, data: Any) -> Any:
        return PrototypeState(self.starting_weights(key, data))

    def row_at(self, key: PRNGKeyArray, rows: Rows, t: Array) -> Int[Array, ""]:
        """The index of the row that step `t` learns from."""
        if self.order == "random":
            return random_row(key, t, rows)
        row = t % len(rows.x)
        # A wild row has no weight, and gives its turn to a random one.
        return row if rows.weight is None else jnp.where(get(rows.weight, row) > 0, row, random_row(key, t, rows))

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Any:
        rows = as_rows(data)
        return get(rows.x, self.row_at(key, rows, t))

    def nearest(self, state: Any, rows: Rows, count: int = 1) -> Nearest:
        """Each row's best units, and its distances to them. Predictions, metrics and analyses all rest on this."""
        return nearest(state.weights, rows.x, count, self.distance, self.live(state), not rows.complete)

    def predict(self, state: Any, x: Any) -> Int[Array, " rows"]:
        return self.nearest(state, Rows(x)).units[:, 0]

    def measure(self, state: Any, data: Any) -> Metrics:
        rows = as_rows(data)
        return self.measure_fit(state, rows, self.nearest(state, rows, self.ranked))

    def measure_fit(self, state: Any, rows: Rows, found: Nearest) -> Metrics:
        """`measure`, once the rows' best units have been found."""
        state, matches = jax.tree.map(jnp.asarray, state), Matches.of(rows, found)
        return usage_scores(matches, len(state.weights), self.live(state)) | self.own_metrics(state, matches)

    def own_metrics(self, state: Any, matches: Matches) -> Metrics:
        """The metrics that a subclass adds, without a second search."""
        return {}

    def report(self, state: Any, measured: Metrics, encoding: Encoding) -> tuple[Any, Metrics]:
        return state, kept_scores(measured)

    def answer(self, state: Any, x: Any, encoding: Encoding) -> Any:
        """A row with no value at all has no winner. It is masked, or in compiled code it gets -1."""
        answers, empty = encoding.x.apply(lambda x: (self.predict(state, x), _has_no_value(x)), x)
        answers = encoding.decode_target(answers) if self.target == "classification" else answers
        if is_traced(x):
            return jnp.where(empty, -1, answers) if answers.dtype != bool else answers & ~empty
        return np.ma.masked_array(answers, empty) if empty.any() else answers

    def export(self, state: Any, encoding: Encoding) -> Any:
        weights = encoding.x.decode(state.weights)
        if hasattr(state, "_replace"):
            return state._replace(weights=weights)
        return dataclasses.replace(state, weights=weights)


class LatticeModel(PrototypeModel):
    """A prototype model whose units lie on a lattice. A subclass writes `layout`."""

    # Quantization error is least with no neighborhood at all, so ranking by it would pick a tangled map.
    goals: ClassVar[dict[str, Goal]] = {"combined_error": "min", "topographic_error": "min", **PrototypeModel.goals}
    ranked: ClassVar[int] = 2

    neighbors: Any = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.neighbors not in (4, 8):
            raise ValueError(f"{type(self).__name__}: neighbors must be 4 or 8, got {self.neighbors}")

    @property
    def layout(self) -> Lattice:
        """The lattice that training starts with."""
        raise NotImplementedError

    def lattice_of(self, state: Any) -> Lattice:
        """The lattice of a finished state."""
        return self.layout

    @property
    def unit_count(self) -> int:
        return self.layout.units

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        prepared = super().prepare(dataset)
        model = prepared.model
        given = np.shape((prepared.settings or model).start)
        if len(given) > 2 and given[:2] == model.layout.shape[::-1] != model.layout.shape:
            raise ValueError(
                f"start has shape {given}, which is transposed for a lattice of shape {model.layout.shape}"
            )
        if not (isinstance(model.start, str) and model.start == "pca"):
            return prepared
        start = dataset.shared(_pca_start, self.centered, self.allows_missing, model.layout)
        return prepared._replace(model=dataclasses.replace(model, start=start), settings=model)

    def starting_weights(self, key: PRNGKeyArray, data: Any) -> Float[Array, "units features"]:
        if not (isinstance(self.start, str) and self.start == "pca"):
            return super().starting_weights(key, data)
        with jax.default_matmul_precision("highest"):
            return starts.on_principal_axes(self.layout, *starts.principal_axes(as_rows(data), len(self.layout.shape)))

    def neighbors_in(self, state: Any) -> Neighbors:
        """The units that count as adjacent in the topographic and the combined error."""
        return self.layout.neighbors(diagonal=self.neighbors == 8)[0]

    def own_metrics(self, state: Any, matches: Matches) -> Metrics:
        return lattice_scores(matches, state.weights, self.neighbors_in(state), self.distance)


def with_default_size(model: Any, rows: Rows) -> Any:
    """About `sqrt(rows)` units, or as many as a given `start` has, and steps to suit them."""
    units = model.units or (round(math.sqrt(len(rows.x))) if isinstance(model.start, str) else len(model.start))
    return dataclasses.replace(model, units=units, steps=default_steps(units) if model.steps is None else model.steps)


def moved(
    weights: Float[Array, "units features"], x: Float[Array, " features"], pulls: Float[Array, " units"]
) -> Array:
    """`w_k + pull_k (x - w_k)`. A feature that `x` is missing does not move."""
    return weights + pulls[:, None] * toward(x[None], weights)


def _has_no_value(x: Any) -> Any:
    """Which rows are all NaN. On the host, one column usually tells."""
    empty = x[:, 0] != x[:, 0]
    return (x != x).all(1) if is_traced(x) or empty.any() else empty


def default_steps(units: int) -> int:
    """500 samples a unit, within bounds that let a small model settle and a large one end."""
    return min(max(500 * units, 20_000), 500_000)


def _require_one_number(distance: Callable[..., Array], sample: Array) -> None:
    try:
        shape = jax.eval_shape(distance, sample, sample).shape
    except TypeError as error:
        raise ValueError(f"distance must be a function (sample, weights) written with jax.numpy: {error}") from error
    if shape != ():
        raise ValueError(f"distance must give one number for a sample and one unit's weights, got shape {shape}")


def _pca_start(dataset: Dataset, center: bool, missing: bool, lattice: Lattice) -> np.ndarray:
    return starts.on_principal_axes(lattice, *dataset.shared(_principal_axes, center, missing, len(lattice.shape)), np)


def _principal_axes(dataset: Dataset, center: bool, missing: bool, count: int) -> tuple[np.ndarray, np.ndarray]:
    return starts.principal_axes(dataset.shared(prototype_table, center, missing, "labels").rows, count, np)
