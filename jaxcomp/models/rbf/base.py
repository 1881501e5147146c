"""What the three trainings share: their common fields, predictions and metrics."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxcomp.core.distances import DISTANCES, Distance
from jaxcomp.core.model import Goal, Model, Prepared, required
from jaxcomp.core.pytree import is_array, param, pytree
from jaxcomp.core.rows import Rows
from jaxcomp.core.tuning import BASES
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding
from jaxcomp.models.rbf.examples import Examples, as_examples, counted_rows, encode_examples, target_columns
from jaxcomp.models.rbf.network import NORMS, RBFNetwork, evaluate
from jaxcomp.models.rbf.outputs import REGRESSION_OUTPUTS

MOST_CENTERS = 20_000
"""Widths and solves take time and memory that grow with at least the square of this."""

_MOST_DEFAULT_CENTERS = 512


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
        object.__setattr__(self, "centers", _positions_or_count(self.centers))

    # On the host, before anything is compiled.

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        center = self.distance in NORMS
        examples, encoding, validation = dataset.shared(
            encode_examples, self.task, center, self.bias, self.output, self.solves
        )
        classes = None if encoding.classes is None else len(encoding.classes)
        settings = dataclasses.replace(self, classes=classes).with_defaults(examples.rows)
        return Prepared(settings.encoded(encoding), examples, encoding, validation, settings)

    @property
    def solves(self) -> bool:
        """Whether the training solves for weights, and so needs the data's last digits."""
        return False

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

    def predict(self, state: RBFNetwork, x: Float[Array, "rows features"]) -> Array:
        """The outputs, (rows, outputs), or each row's class code."""
        return state(x) if self.task == "regression" else jnp.argmax(state(x), axis=1)

    # On the host, with a finished network.

    def score(self, state: RBFNetwork, data: Examples, encoding: Encoding) -> dict[str, Any]:
        x, y, weight = as_examples(data).on_host(state.weights.dtype)
        outputs = evaluate(state, np.asarray(x))
        if encoding.y is None:
            return _class_scores(outputs, np.asarray(y), weight)
        return _number_scores(outputs, np.asarray(y, np.float64), weight, encoding.y.scale)

    def export(self, state: RBFNetwork, encoding: Encoding) -> RBFNetwork:
        return state.decoded(encoding)

    def answer(self, state: RBFNetwork, x: Any, encoding: Encoding) -> np.ndarray:
        outputs = _outputs(state, x, encoding)
        return encoding.decode_target(outputs if self.task == "regression" else outputs.argmax(1))

    def probabilities(self, state: RBFNetwork, x: Any, encoding: Encoding) -> np.ndarray:
        if self.task == "regression":
            raise ValueError("only a classifier gives probabilities; fit it with task='classification'")
        outputs = _outputs(state, x, encoding).astype(np.float64)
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


def _outputs(network: RBFNetwork, x: Any, encoding: Encoding) -> np.ndarray:
    with jax.enable_x64(network.weights.dtype == np.float64):
        return np.concatenate([evaluate(network, part) for part in encoding.x.encode_parts(x)])


def _class_scores(probabilities: np.ndarray, codes: np.ndarray, weight: Any) -> dict[str, Any]:
    classes = probabilities.shape[1]
    of_truth = np.where(codes < classes, probabilities[np.arange(len(codes)), np.minimum(codes, classes - 1)], 0)
    squared_errors = np.einsum("rc,rc->r", probabilities, probabilities).astype(np.float64) - 2 * of_truth + 1
    brier = np.average(squared_errors, weights=weight)
    accuracy = np.average(probabilities.argmax(1) == codes, weights=weight)
    return {"accuracy": accuracy if np.isfinite(brier) else np.nan, "brier": np.maximum(brier, 0)}


def _number_scores(outputs: np.ndarray, y: np.ndarray, weight: Any, scale: np.ndarray) -> dict[str, Any]:
    def mean(values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=0, weights=weight)

    squared, variance = mean(np.square(outputs - y)), mean(np.square(y - mean(y)))
    # A constant target has no variance to explain: it is either met or missed.
    unexplained = np.divide(squared, variance, out=(squared > 1e-12).astype(float), where=variance > 1e-24)
    return {
        "rmse": np.sqrt(np.mean(squared * scale**2)),
        "mae": np.mean(mean(np.abs(outputs - y)) * scale),
        "r2": 1 - unexplained.mean(),
    }
