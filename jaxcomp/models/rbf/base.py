"""What the three trainings share: their common fields, predictions and metrics."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomp.core.arrays import is_traced, precision_of
from jaxcomp.core.distances import DISTANCES, Distance, square_root
from jaxcomp.core.float64 import in_float64
from jaxcomp.core.model import Goal, Metrics, Model, Prepared, required
from jaxcomp.core.pytree import is_array, param, pytree
from jaxcomp.core.rows import Rows, in_chunks, row_weights, weighted_mean
from jaxcomp.core.tuning import BASES
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding
from jaxcomp.data.given_units import named_like
from jaxcomp.models.rbf.examples import CHUNK_RESPONSES, as_examples, counted_rows, encode_examples, target_columns
from jaxcomp.models.rbf.network import NORMS, RBFNetwork
from jaxcomp.models.rbf.outputs import REGRESSION_OUTPUTS

MOST_CENTERS = 20_000
"""Widths and solves take time and memory that grow with at least the square of this."""

_MOST_DEFAULT_CENTERS = 512
_MOST_OUTPUTS = 2**24


@pytree
class RBFModel(Model):
    """The fields of any way to train an `RBFNetwork`. Data is a pair `(x, y)`."""

    centers: int | np.ndarray | None = param(None, "number of units, or their centers", static=True)
    task: str = param("regression", "what the target holds", choices=("regression", "classification"))
    basis: str = param("gaussian", "a unit's response at a distance", choices=tuple(BASES))
    distance: Distance = param("euclidean", "between a row and a center", choices=DISTANCES)
    output: str = param("identity", "function of a regression's sums", choices=tuple(REGRESSION_OUTPUTS))
    bias: bool = param(True, "add a constant to each output")
    classes: int | None = param(None, "number of classes; taken from the data", static=True, at_least=1)

    goals: ClassVar[dict[str, Goal]] = {"rmse": "min", "mae": "min", "r2": "max", "accuracy": "max", "brier": "min"}

    def __post_init__(self) -> None:
        if self.task == "classification" and self.output != "identity":
            raise ValueError(f"output {self.output!r} is for regression; a classifier's outputs are probabilities")
        centers = _positions_or_count(self.centers)
        object.__setattr__(
            self, "centers", named_like(self.centers, centers) if isinstance(centers, np.ndarray) else centers
        )

    # On the host, before anything is compiled.

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        center = self.distance in NORMS
        examples, encoding, validation = dataset.shared(
            encode_examples, self.task, center, self.bias, self.output, self.solves
        )
        classes = None if encoding.classes is None else len(encoding.classes)
        settings = dataclasses.replace(self.in_order(encoding), classes=classes).with_defaults(examples.rows)
        return Prepared(settings.encoded(encoding), examples, encoding, validation, settings)

    @property
    def solves(self) -> bool:
        """Whether the training solves for weights, and so needs the data's last digits."""
        return False

    def in_order(self, encoding: Encoding) -> Any:
        """The model with the features of its given units in the data's order."""
        if not isinstance(self.centers, np.ndarray):
            return self
        return dataclasses.replace(self, centers=encoding.x.in_order(self.centers))

    def with_defaults(self, rows: Rows) -> Any:
        """The model with the defaults that suit these rows, checked against them."""
        count = counted_rows(rows)
        model = dataclasses.replace(self, centers=self.default_units(rows) if self.centers is None else self.centers)
        if model.units > MOST_CENTERS:
            raise ValueError(f"a network has at most {MOST_CENTERS:,} centers, got {model.units:,}")
        if not is_array(model.centers) and model.units > count:
            raise ValueError(f"{model.units:,} centers need at least as many training rows, and there are {count:,}")
        return model

    def default_units(self, rows: Rows) -> int:
        """Three times the square root of the rows, and at least one for each class."""
        count = counted_rows(rows)
        return min(count, max(self.classes or 1, min(math.ceil(3 * math.sqrt(count)), _MOST_DEFAULT_CENTERS)))

    def encoded(self, encoding: Encoding) -> Any:
        """The model in internal units."""
        if not is_array(self.centers):
            return self
        return dataclasses.replace(self, centers=dataclasses.replace(encoding.x, name="centers").encode(self.centers))

    # Pure functions.

    @property
    def units(self) -> int:
        return self.centers if isinstance(self.centers, int) else len(required(self, "centers"))

    def targets(self, rows: Rows) -> Float[Array, "outputs rows"]:
        """What the outputs should be on these rows."""
        classes = required(self, "classes") if self.task == "classification" else None
        return target_columns(rows.y, classes, rows.x.dtype)

    def helper(self, model: Any, data: Any) -> Any:
        """Another model that does a part of this one's training, as it will be run."""
        return model

    def outputs(self, state: RBFNetwork, x: Float[Any, "rows features"]) -> Float[Any, "rows outputs"]:
        """The numbers or the class probabilities for each row."""
        return state(x)

    def predict(self, state: RBFNetwork, x: Float[Any, "rows features"]) -> Any:
        """The outputs, (rows, outputs), or each row's class code."""
        outputs = self.outputs(state, x)
        return outputs if self.task == "regression" else outputs.argmax(1)

    def measure(self, state: RBFNetwork, data: Any) -> Metrics:
        """The errors of a regression are in the caller's units."""
        examples = as_examples(data)
        rows, most = (
            examples.rows_in(state.weights.dtype),
            max(128, CHUNK_RESPONSES // max(self.units, self.classes or 1)),
        )
        weights = row_weights(rows)
        if self.task == "regression":
            targets = self.targets(rows)
            errors = in_chunks(lambda x: self.predict(state, x), most, rows.x).T - targets
            return _regression_scores(errors, targets, weights, examples.target_scale)

        def errors_and_codes(x: Array, y: Array) -> tuple[Array, Array]:
            targets = self.targets(Rows(x, y))
            # A row of a class that training never saw has no 1 among its targets, so that 1 is added.
            return jnp.square(self.outputs(state, x).T - targets).sum(0) + 1 - targets.sum(0), self.predict(state, x)

        squared_errors, codes = in_chunks(errors_and_codes, most, rows.x, rows.y)
        brier = weighted_mean(squared_errors, weights)
        return {
            "accuracy": jnp.where(jnp.isfinite(brier), weighted_mean(codes == rows.y, weights), jnp.nan),
            "brier": brier,
        }

    # On the host, with a finished network.

    def report(self, state: RBFNetwork, measured: Metrics, encoding: Encoding) -> tuple[RBFNetwork, Metrics]:
        """`target_moments` go to the caller's units: each output's mean, its variance, and the mean squared error."""
        if encoding.y is None or "target_moments" not in measured:
            return state, measured
        mean, *squares = np.asarray(measured["target_moments"], np.float64)
        with np.errstate(over="ignore"):
            moments = np.vstack([encoding.y.decode(mean), np.multiply(squares, encoding.y.scale**2)])
        return state, measured | {"target_moments": moments}

    def export(self, state: RBFNetwork, encoding: Encoding) -> RBFNetwork:
        return dataclasses.replace(state.decoded(encoding), needs_float64=state.cancels_in_float32())

    def answer(self, state: RBFNetwork, x: Any, encoding: Encoding) -> Any:
        def in_pieces(x: Any) -> Any:
            """A classifier's outputs for all rows might not fit in memory."""
            if is_traced(x):
                return self.predict(state, x)
            size = _MOST_OUTPUTS // (self.classes or 1)
            return np.concatenate([self.predict(state, x[first : first + size]) for first in range(0, len(x), size)])

        def answer_rows(x: Any) -> Any:
            return encoding.decode_target(encoding.x.apply(in_pieces, x))

        if is_traced(x) and state.weights.dtype == np.float64:
            return in_float64(answer_rows, encoding.x.matrix(x))
        # Rounded to float32, a function of float64 rows would be a staircase, on which an optimizer cannot move.
        if self.task == "regression" and not is_traced(x) and getattr(x, "dtype", None) != np.float32:
            state = state.astype(np.float64)
        with precision_of(state):
            return answer_rows(x)

    def probabilities(self, state: RBFNetwork, x: Any, encoding: Encoding) -> np.ndarray:
        if self.task == "regression":
            raise ValueError("only a classifier gives probabilities; fit it with task='classification'")
        with precision_of(state):
            outputs = encoding.x.apply(lambda x: self.outputs(state, x), x).astype(np.float64)
        return outputs / outputs.sum(1, keepdims=True)


def _positions_or_count(centers: Any) -> Any:
    """A trained map or gas stands for the weights of its units."""
    state = getattr(centers, "state", centers)
    if isinstance(state, RBFNetwork):
        return state.centers
    if hasattr(state, "weights"):
        return np.array(state.weights, np.float64)[getattr(state, "alive", slice(None))]
    if centers is None or isinstance(centers, jax.core.Tracer):
        return centers
    if isinstance(centers, int) and not isinstance(centers, bool) and centers >= 1:
        return centers
    try:
        positions = np.array(centers, np.float64)
    except (TypeError, ValueError):
        positions = np.empty(0)
    if positions.ndim == 0 or positions.size == 0:
        raise ValueError(f"centers must be at least 1, or rows of numbers, or a trained map or gas; got {centers!r}")
    return positions


def _regression_scores(errors: Float[Array, "outputs rows"], targets: Array, weights: Array, scale: Any) -> Metrics:
    scale = 1 if scale is None else jnp.asarray(scale, errors.dtype)
    spread = targets - targets[:, :1]  # Exactly 0 for a constant target.
    variance = weighted_mean(jnp.square(spread - weighted_mean(spread, weights)[:, None]), weights)
    squared = weighted_mean(jnp.square(errors), weights)
    # A constant target has no variance to explain: it is either met or missed.
    unexplained = jnp.where(
        variance > 1e-24, squared / jnp.maximum(variance, 1e-24), (squared > 1e-12).astype(errors.dtype)
    )
    largest = jnp.max(scale)  # The square of a scale might overflow.
    return {
        "rmse": largest * square_root(jnp.mean(squared * (scale / largest) ** 2)),
        "mae": jnp.mean(weighted_mean(jnp.abs(errors), weights) * scale),
        "r2": 1 - unexplained.mean(),
        "target_moments": jnp.stack([weighted_mean(targets, weights), variance, squared]),
    }
