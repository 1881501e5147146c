"""The way between the caller's units and the centered numbers that a model trains on."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import float_dtype, is_traced, namespace
from jaxcomp.core.pytree import param, pytree
from jaxcomp.data.columns import Categories, FrameMatrix, as_numbers, as_pandas, is_frame, is_missing
from jaxcomp.data.extremes import NeedsFloat64
from jaxcomp.data.names import match_columns
from jaxcomp.host.machine import require_memory
from jaxcomp.host.threads import threaded_map

PART_ROWS, PART_VALUES = 2**18, 2**23
_CHUNK_VALUES = 2**16


@pytree
class Scaling:
    """`internal = (caller's - offset) / scale`, in float64, so that data far from the origin keeps its digits.

    Attributes:
        offset: For each feature, a value at or near its mean, or 0.
        scale: For each feature, its standard deviation or 1.
        row_shape: The shape of one row as the caller gave it: `()`, `(features,)` or an image's.
        columns: A data frame's column names, or None for an array.
        categories: The values of each text column, which becomes one feature for each.
        gaps: Whether rows may have missing values.
        name: What to call these values in an error.
        trimmed: Whether wild values were left out of the offset and the scale.
    """

    offset: np.ndarray
    scale: np.ndarray
    row_shape: tuple[int, ...] = param(static=True)
    columns: tuple[str, ...] | None = param(None, static=True)
    categories: tuple[tuple[str, tuple[str, ...]], ...] = param((), static=True)
    gaps: bool = False
    name: str = "the data"
    trimmed: bool = False

    @property
    def features(self) -> list[str]:
        """A name for each internal feature."""
        if self.columns is None:
            return [f"x{index}" for index in range(len(self.offset))]
        return feature_names(self.columns, dict(self.categories))

    def column_text(self, feature: int) -> str:
        """A feature as a message names it."""
        return repr(self.features[feature]) if self.columns else str(feature)

    def matrix(self, x: Any) -> np.ndarray:
        """Rows as (rows, features) in the caller's units. A data frame's columns are matched by name."""
        matrix = self.lazy_matrix(x)
        return np.asarray(matrix) if isinstance(matrix, FrameMatrix) else matrix

    def lazy_matrix(self, x: Any) -> Any:
        """`matrix`, but a data frame's rows are built only as they are sliced."""
        x = as_pandas(x)
        if len(self.columns or ()) > 1 and _is_named_row(x):
            x = x.to_frame().T
        if is_frame(x) and self.columns is not None:
            return FrameMatrix(x, self.columns, dict(self.categories), None if self.gaps else self.offset)
        array = x if is_traced(x) else as_numbers(x, self.name)
        features = len(self.offset)
        if features > 1 and array.shape in (self.row_shape, (features,)):
            return array.reshape(1, features)
        given, trained = ([size for size in shape if size > 1] for shape in (array.shape[1:], self.row_shape))
        if min(len(given), len(trained)) > 1 and given != trained:
            raise ValueError(f"{self.name} has rows of shape {array.shape[1:]}, but the model has {self.row_shape}")
        if math.prod(array.shape[1:]) != features:
            raise ValueError(f"{self.name} has {math.prod(array.shape[1:])} features, but the model has {features}")
        return array.reshape(len(array), features)

    def in_order(self, points: np.ndarray) -> np.ndarray:
        """Given units, with its features in the data's order where both have names."""
        names = getattr(points, "features", None)
        if names is None or self.columns is None:
            return np.asarray(points)
        try:
            return np.asarray(points)[..., [names.index(name) for name in match_columns(self.features, names)]]
        except ValueError as error:
            raise ValueError(f"the given units have {error}. Pass an array to match them by position") from None

    def encode(self, x: Any) -> np.ndarray:
        """Rows as a new (rows, features) array in internal units. They are checked, unless they are traced."""
        if is_traced(x):
            return (self.matrix(x).astype(float) - self.offset[None]) / self.scale[None]
        return self.encode_matrix(self.lazy_matrix(x))

    def apply(self, function: Callable[[Any], Any], x: Any) -> Any:
        """`function(self.encode(x))`, a part at a time, for rows that may not fit in memory."""
        if is_traced(x):
            return function(self.encode(x))
        matrix = self.lazy_matrix(x)
        results = [function(self.encode_matrix(matrix[part], part.start)) for part in part_slices(matrix.shape)]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *results)

    def encode_matrix(self, matrix: Any, first_row: int = 0) -> np.ndarray:
        """`encode` for what `matrix` returns. Errors count rows from `first_row`."""
        require_memory(matrix.size * float_dtype().itemsize, f"{self.name}, of shape {matrix.shape},")
        encoded = _aligned_empty(matrix.shape, float_dtype())
        scaled = bool((self.scale != 1).any())
        # An offset that the rows' own dtype holds exactly gives the same bits, without the detour through float64.
        narrow = (
            matrix.dtype == encoded.dtype and not scaled and (self.offset == self.offset.astype(matrix.dtype)).all()
        )
        offset = self.offset.astype(matrix.dtype) if narrow else self.offset

        def encode_share(chunks: list[slice]) -> None:
            for rows in chunks:
                given = matrix[rows]
                with np.errstate(over="ignore"):
                    if scaled:
                        np.divide(given - offset, self.scale, out=encoded[rows], casting="same_kind")
                    else:
                        np.subtract(given, offset, out=encoded[rows], casting="same_kind")
                self._check(given, encoded[rows], first_row + rows.start)

        chunks = list(chunk_slices(matrix))
        list(threaded_map(encode_share, [chunks[first : first + 16] for first in range(0, len(chunks), 16)]))
        return encoded

    def decode(self, positions: Any) -> np.ndarray:
        """Internal positions, (..., features), as float64 in the caller's units."""
        return namespace(positions).asarray(positions, float) * self.scale + self.offset

    def _check(self, given: np.ndarray, encoded: np.ndarray, first_row: int) -> None:
        # Squared distances between larger values would overflow.
        largest = float(np.finfo(encoded.dtype).max) ** 0.4
        low = np.fmin.reduce(encoded, None) if self.gaps else encoded.min()
        if -largest < low and np.fmax.reduce(encoded, None) < largest:
            return
        faults = {
            "an infinite value": np.isinf(given),
            "a missing value (NaN)": np.isnan(given) & (not self.gaps),
            f"a value too large for {encoded.dtype}": np.abs(encoded) >= largest,
        }
        for fault, places in faults.items():
            if places.any():
                row, feature = np.argwhere(places)[0]
                error = NeedsFloat64 if fault.endswith("float32") else ValueError
                raise error(f"{self.name} has {fault} in row {first_row + row}, column {self.column_text(feature)}")


@pytree
class Encoding:
    """All that a run keeps of its training data's form.

    Attributes:
        x: The inputs' scaling.
        y: A regression target's scaling, or None.
        classes: The labels in the order of their codes, or None.
    """

    x: Scaling
    y: Scaling | None = None
    classes: np.ndarray | None = None

    def encode_target(self, y: Any) -> np.ndarray:
        """Targets as (rows, outputs) in internal units, or labels as codes.

        A missing or unseen label gets the code `len(classes)`, which no class has.
        """
        if self.y is not None:
            return self.y.encode(y)
        assert self.classes is not None
        values, positions = distinct_labels(y)
        code_of = {label: code for code, label in enumerate(self.classes.tolist())}
        unknown = len(self.classes)
        return np.array([*(code_of.get(value, unknown) for value in values.tolist()), unknown], np.int32)[positions]

    def decode_target(self, internal: Any) -> np.ndarray:
        """Outputs in the units and shape of the caller's targets, or codes as the caller's labels."""
        if self.y is not None:
            return self.y.decode(internal).reshape(-1, *self.y.row_shape)
        assert self.classes is not None
        return namespace(internal).asarray(self.classes)[internal]


def distinct_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct labels, and each row's position among them: one past the last where it is missing."""
    # As a plain array, a list of text and NaN would make "nan" a class.
    labels: np.ndarray = np.array(y, object) if isinstance(y, list) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"there must be one label for each row, got shape {labels.shape}")
    known = ~is_missing(labels)
    present = np.array(labels[known].tolist()) if labels.dtype.kind == "O" else labels[known]
    if present.dtype.kind == "O":
        present = present.astype(str)
    values, inverse = np.unique(present, return_inverse=True)
    positions = np.full(len(labels), len(values))
    positions[known] = inverse
    return values, positions


def _is_named_row(x: Any) -> bool:
    """Whether this is a pandas Series whose index holds names."""
    return hasattr(x, "iloc") and x.ndim == 1 and any(isinstance(name, str) for name in x.index)


def feature_names(columns: tuple[str, ...], categories: Categories) -> list[str]:
    expanded = ([f"{name}={value}" for value in categories[name]] if name in categories else [name] for name in columns)
    return [feature for features in expanded for feature in features]


def part_slices(shape: tuple[int, ...]) -> list[slice]:
    """A matrix's rows in parts of nearly one size, each a few tens of megabytes at most."""
    count = -(-shape[0] // max(1, min(PART_ROWS, PART_VALUES // shape[1])))
    size = -(-shape[0] // count)
    return [slice(start, start + size) for start in range(0, shape[0], size)]


def chunk_slices(matrix: Any) -> Iterator[slice]:
    """A matrix's rows in chunks whose float64 copies stay in cache."""
    size = max(1, _CHUNK_VALUES // matrix.shape[1])
    return (slice(start, start + size) for start in range(0, len(matrix), size))


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """JAX's CPU backend takes over a buffer aligned to 64 bytes, and copies any other."""
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)
