"""What all models share whose units are points in the data's space."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.lattice import Lattice
from jaxcomp.core.model import Goal, Model, Prepared
from jaxcomp.core.pytree import pytree
from jaxcomp.core.rows import Rows, as_rows, may_have_gaps
from jaxcomp.core.sampling import row_chooser
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding, float_dtype
from jaxcomp.host.machine import require_memory
from jaxcomp.host.pages import next_power_of_2
from jaxcomp.models.maps import starts
from jaxcomp.models.maps.rows import prototype_table
from jaxcomp.models.maps.scores import Matches, lattice_scores, usage_scores
from jaxcomp.search.nearest import Nearest, nearest, winners

ORDERS = ("random", "sequential")


@pytree
class PrototypeState:
    """Each unit's weights. On a lattice, units are in row-major order."""

    weights: Float[Any, "units features"]


class PrototypeModel(Model):
    """A model whose state has `weights`, and whose answer for a row is the winning unit.

    A subclass writes `step` and `unit_count`, and fills its open fields in `with_defaults`. It may make `distance`,
    `start` and `order` fields. Rows are drawn in proportion to their sample weights.
    """

    goals: ClassVar[dict[str, Goal]] = {"quantization_error": "min", "dead_units": "min", "purity": "max"}
    allows_gaps: ClassVar[bool] = True
    ranked: ClassVar[int] = 1
    """How many of each row's best units `score` finds."""
    target: ClassVar[str] = "labels"

    distance: Any = "euclidean"
    start: Any = "samples"
    order: Any = "random"

    def __post_init__(self) -> None:
        object.__setattr__(self, "start", starts.given_weights(self.start))

    @property
    def unit_count(self) -> int:
        """How many units training starts with."""
        raise NotImplementedError

    def with_defaults(self, rows: Rows) -> Self:
        """The model with the fields that depend on the data filled in."""
        return self

    def live(self, state: Any) -> Bool[Any, " units"] | None:
        """Which slots of `state.weights` hold units, if not all. In a finished state, all do."""
        return None

    def room(self, state: Any) -> int:
        """How many units the search of a finished state is compiled for. More than its own lets sizes share one."""
        return len(state.weights)

    @property
    def centered(self) -> bool:
        """Whether moving the origin changes nothing. That is unknown for the caller's own distance."""
        return self.distance in ("euclidean", "manhattan", "chebyshev")

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        rows, encoding, validation = dataset.shared(prototype_table, self.centered, self.allows_gaps, self.target)
        if self.order != "random" and rows.weight is not None:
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
        expected = (settings.unit_count, rows.x.shape[1])
        given = np.shape(settings.start)
        if np.prod(given) != np.prod(expected) or expected[0] not in np.cumprod(given):
            raise ValueError(f"start must hold {expected[0]} units of {expected[1]} features, got shape {given}")
        start = encoding.x.encode(np.reshape(settings.start, expected))
        return Prepared(dataclasses.replace(settings, start=start), rows, encoding, validation, settings)

    def starting_weights(self, key: PRNGKeyArray, data: Any, count: int) -> Float[Array, "count features"]:
        """The weights that `start` asks for."""
        if not isinstance(self.start, str):
            return jnp.asarray(self.start, float).reshape(count, -1)
        return {"samples": starts.from_samples, "random": starts.at_random}[self.start](key, as_rows(data), count)

    def init(self, key: PRNGKeyArray, data: Any) -> Any:
        return PrototypeState(self.starting_weights(key, data, self.unit_count))

    def chooser(self, key: PRNGKeyArray, rows: Rows) -> Callable[[Array], Array]:
        """A function from steps to the rows that they learn from."""
        return row_chooser(key, rows) if self.order == "random" else lambda t: t % len(rows.x)

    def draw(self, key: PRNGKeyArray, data: Any, t: Array) -> Any:
        rows = as_rows(data)
        return jnp.asarray(rows.x)[self.chooser(key, rows)(t)]

    def predict(self, state: Any, x: Any) -> Int[Array, " rows"]:
        return winners(jnp.asarray(state.weights, float), jnp.asarray(x, float), self.distance, self.live(state), True)

    def nearest(self, state: Any, x: Any, count: int = 1, gaps: bool | None = None) -> Nearest:
        """On the host, the best units of rows in internal units, and the distances to them."""
        return nearest(state.weights, x, count, self.distance, gaps=gaps, room=self.room(state))

    def search(self, state: Any, data: Any, count: int) -> Nearest:
        """`nearest` for the rows of prepared data."""
        return self.nearest(state, as_rows(data).x, count, may_have_gaps(data))

    def answer(self, state: Any, x: Any, encoding: Encoding) -> Any:
        """A row with no value at all has no winner, and is masked."""
        found = (self.nearest(state, part) for part in encoding.x.encode_parts(x))
        parts = [(nearest.units[:, 0], np.isnan(nearest.distances[:, 0])) for nearest in found]
        units, empty = map(np.concatenate, zip(*parts, strict=True))
        return np.ma.masked_array(units, empty) if empty.any() else units

    def score(self, state: Any, data: Any, encoding: Encoding) -> dict[str, Any]:
        rows = jax.tree.map(np.asarray, as_rows(data))
        matches = Matches.of(rows, self.search(state, data, self.ranked), may_have_gaps(data))
        usage = usage_scores(matches, len(state.weights), encoding.classes)
        return usage | self.further_scores(state, matches)

    def further_scores(self, state: Any, matches: Matches) -> dict[str, Any]:
        """The model's own measurements, from the search that `score` has made."""
        return {}

    def export(self, state: Any, encoding: Encoding) -> Any:
        return dataclasses.replace(state, weights=encoding.x.decode(state.weights))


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
        start = dataset.shared(_pca_start, self.centered, self.allows_gaps, model.layout)
        return prepared._replace(model=dataclasses.replace(model, start=start), settings=model)

    def starting_weights(self, key: PRNGKeyArray, data: Any, count: int) -> Float[Array, "count features"]:
        if not (isinstance(self.start, str) and self.start == "pca"):
            return super().starting_weights(key, data, count)
        rows = jax.tree.map(lambda leaf: jnp.asarray(leaf, float), as_rows(data))
        with jax.default_matmul_precision("highest"):
            return starts.on_principal_axes(self.layout, *starts.principal_axes(rows, len(self.layout.shape)))

    def further_scores(self, state: Any, matches: Matches) -> dict[str, Any]:
        return lattice_scores(matches, state.weights, self.lattice_of(state), self.neighbors == 8, self.distance)


def with_default_size(model: Any, rows: Rows) -> Any:
    """About `sqrt(rows)` units, or as many as a given `start` has, and steps to suit them."""
    units = model.units or (round(math.sqrt(len(rows.x))) if isinstance(model.start, str) else len(model.start))
    return dataclasses.replace(model, units=units, steps=default_steps(units) if model.steps is None else model.steps)


def room_to_grow(units: int, most: int) -> int:
    """A few sizes that serve a growing network through its whole history."""
    return min(next_power_of_2(max(units, 256)), most)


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


def _pca_start(dataset: Dataset, center: bool, gaps: bool, lattice: Lattice) -> np.ndarray:
    return starts.on_principal_axes(lattice, *dataset.shared(_principal_axes, center, gaps, len(lattice.shape)), np)


def _principal_axes(dataset: Dataset, center: bool, gaps: bool, count: int) -> tuple[np.ndarray, np.ndarray]:
    return starts.principal_axes(dataset.table(center=center, gaps=gaps).rows, count, np)
