"""What the caller brought, and the work on it that all runs of a sweep share."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxcomp.core.arrays import float_dtype, has_nan
from jaxcomp.core.rows import Rows
from jaxcomp.core.sampling import lottery_tickets
from jaxcomp.data.columns import as_numbers
from jaxcomp.data.encoding import Encoding, distinct_labels, part_slices
from jaxcomp.data.measuring import fit_scaling

Target = Literal["labels", "classification", "regression"]

MOST_CLASSES = 10_000


class Table(NamedTuple):
    """Encoded training and validation rows, on the device."""

    rows: Rows
    encoding: Encoding
    validation: Rows | None


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    """The arguments of `fit` that describe the data, as the caller gave them. `Model.prepare` receives one.

    With `thinned`, `table` is measured on all rows but holds only an even sample of them, to start a `Stream` from.
    """

    data: Any
    validation: Any = None
    labels: Any = None
    sample_weight: Any = None
    scale: bool | None = None
    stream: bool | None = None
    distributed: bool = True
    thinned: bool = False
    _memo: dict[Hashable, Any] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def of(data: Any) -> "Dataset":
        return data if isinstance(data, Dataset) else Dataset(data)

    def shared[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(self, *arguments)`, computed once for all the runs on this data."""
        key = (function, arguments)
        if key not in self._memo:
            self._memo[key] = function(self, *arguments)
        return self._memo[key]

    def table(
        self, *, center: bool = True, scale: bool = False, missing: bool = False, target: Target = "labels"
    ) -> Table:
        """The data as checked, encoded rows. Validation rows are encoded with the training rows' measurements.

        Args:
            center: Subtract each feature's mean.
            scale: Divide by each feature's standard deviation, unless the caller said otherwise.
            missing: Allow missing values (NaN) in the inputs.
            target: `"labels"` are optional and may be missing. The other two are required, and regression targets
                are standardized.
        """
        return self.shared(_encode, center, scale if self.scale is None else bool(self.scale), missing, target)

    def inputs_and_targets(self) -> tuple[Any, Any]:
        x, y = split_pair(self.data)
        if self.labels is not None and y is not None:
            raise ValueError("labels were given twice: in the pair (x, y) and as labels")
        return x, y if self.labels is None else self.labels

    @property
    def streams(self) -> bool:
        """Whether a model that can should read the rows a part at a time."""
        return isinstance(split_pair(self.data)[0], np.memmap) if self.stream is None else self.stream

    def thin(self) -> "Dataset":
        return dataclasses.replace(self, thinned=True)

    def loaded(self) -> "Dataset":
        return dataclasses.replace(self, stream=False)

    def refuse(self, model: Any, *options: str) -> None:
        """Raise if the caller gave any of these options, which have no meaning for `model`."""
        for option in options:
            if getattr(self, option) is not None:
                raise ValueError(f"{type(model).__name__} takes no {option}")


def split_pair(data: Any) -> tuple[Any, Any]:
    """`(x, y)` from a pair, and `(x, None)` from anything else."""
    return data if isinstance(data, tuple) and len(data) == 2 else (data, None)


def _encode(dataset: Dataset, center: bool, scale: bool, missing: bool, target: Target) -> Table:
    x, y = dataset.inputs_and_targets()
    weight = checked_weight(dataset.sample_weight)
    encoding = Encoding(
        fit_scaling(
            x, center=center, scale=scale, missing=missing, weight=weight, streamed=dataset.thinned, robust=True
        )
    )
    if y is not None and target == "regression":
        scaling = fit_scaling(y, center=True, scale=True, weight=weight, name="the target", robust=weight is None)
        if scaling.categories:
            raise ValueError(f"the target {scaling.categories[0][0]!r} holds text, and regression needs numbers")
        encoding = dataclasses.replace(encoding, y=scaling)
    elif y is not None:
        encoding = dataclasses.replace(encoding, classes=classes_and_codes(y)[0])
    if dataset.thinned:
        matrix = encoding.x.matrix(x)
        require_as_many(matrix, y)
        drawn: Any = range(len(matrix)) if weight is None else np.flatnonzero(weight)
        drawn = drawn[:: len(part_slices((len(drawn), matrix.shape[1])))]
        x, y, weight = (None if column is None else np.asarray(column)[drawn] for column in (matrix, y, weight))
    rows = _rows(encoding, target, x, y, weight)
    if dataset.validation is None:
        return Table(rows, encoding, None)
    held_x, held_y = split_pair(dataset.validation)
    try:
        return Table(rows, encoding, _rows(encoding, target, held_x, None if y is None else held_y, None))
    except ValueError as error:
        error.args = (f"validation: {error}",)
        raise


def _rows(encoding: Encoding, target: Target, x: Any, y: Any, weight: np.ndarray | None) -> Rows:
    inputs = encoding.x.encode(x)
    if y is None and target != "labels":
        raise ValueError(f"{target} needs data as a pair (x, y)")
    targets = None if y is None else encoding.encode_target(y)
    require_as_many(inputs, targets)
    if target == "classification":
        values, positions = distinct_labels(y)
        if positions.max() == len(values):
            raise ValueError(f"the label of row {positions.argmax()} is missing")
    complete = not (encoding.x.gaps and has_nan(inputs))
    weight, tickets = (None, None) if weight is None else (weight.astype(float_dtype()), lottery_tickets(weight))
    classes = None if encoding.classes is None else len(encoding.classes)
    return jax.device_put(Rows(inputs, targets, weight, tickets, complete, classes))


def require_as_many(x: Any, values: Any, what: str = "labels or targets") -> None:
    if values is not None and len(values) != len(x):
        raise ValueError(f"the data has {len(x)} rows, but there are {len(values)} {what}")


def classes_and_codes(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_labels`, for labels that are meant as classes."""
    classes, codes = distinct_labels(labels)
    if not 0 < len(classes) <= MOST_CLASSES:
        raise ValueError(f"the labels have {len(classes):,} classes; there must be 1 to {MOST_CLASSES:,}")
    return classes, codes


def checked_weight(sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weight = as_numbers(sample_weight, "sample_weight").astype(np.float64)
    if weight.ndim != 1:
        raise ValueError(f"sample_weight must have one number for each row, got shape {weight.shape}")
    if not np.isfinite(weight).all() or weight.min() < 0 or weight.max() == 0:
        raise ValueError("sample_weight must be finite, at least 0, and not all zero")
    return weight
