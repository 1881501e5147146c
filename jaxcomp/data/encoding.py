"""The way between the caller's units and the centered numbers that a model trains on."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import float_dtype, is_traced, namespace
from jaxcomp.core.pytree import param, pytree
from jaxcomp.data.columns import Categories, as_numbers, as_pandas, find_categories, frame_matrix, is_frame, is_missing
from jaxcomp.data.names import match_columns
from jaxcomp.host.machine import require_memory
from jaxcomp.host.threads import threaded_map

PART_ROWS, PART_VALUES = 2**18, 2**23
_CENTER_ROWS = 1000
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
    """

    offset: np.ndarray
    scale: np.ndarray
    row_shape: tuple[int, ...] = param(static=True)
    columns: tuple[str, ...] | None = param(None, static=True)
    categories: tuple[tuple[str, tuple[str, ...]], ...] = param((), static=True)
    gaps: bool = False
    name: str = "the data"

    @property
    def features(self) -> list[str]:
        """A name for each internal feature."""
        if self.columns is None:
            return [f"x{index}" for index in range(len(self.offset))]
        return _feature_names(self.columns, dict(self.categories))

    def matrix(self, x: Any) -> np.ndarray:
        """Rows as (rows, features) in the caller's units. A data frame's columns are matched by name."""
        x = as_pandas(x)
        if len(self.columns or ()) > 1 and _is_named_row(x):
            x = x.to_frame().T
        if is_frame(x) and self.columns is not None:
            matrix, unseen = frame_matrix(x, self.columns, dict(self.categories))
            return matrix if self.gaps else np.where(unseen, self.offset, matrix)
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
        return self.encode_matrix(self.matrix(x))

    def apply(self, function: Callable[[Any], Any], x: Any) -> Any:
        """`function(self.encode(x))`, a part at a time, for rows that may not fit in memory."""
        if is_traced(x):
            return function(self.encode(x))
        matrix = self.matrix(x)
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
                with np.errstate(over="ignore"):
                    if scaled:
                        np.divide(matrix[rows] - offset, self.scale, out=encoded[rows], casting="same_kind")
                    else:
                        np.subtract(matrix[rows], offset, out=encoded[rows], casting="same_kind")
                self._check(matrix[rows], encoded[rows], first_row + rows.start)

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
                column = repr(self.features[feature]) if self.columns else feature
                raise ValueError(f"{self.name} has {fault} in row {first_row + row}, column {column}")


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


def fit_scaling(
    x: Any,
    *,
    center: bool,
    scale: bool,
    missing: bool = False,
    weight: np.ndarray | None = None,
    name: str = "the data",
    streamed: bool = False,
) -> Scaling:
    """Measure training rows. Indicators of categories are never scaled, or rare categories would dominate."""
    x, columns, categories = as_pandas(x), None, {}
    if is_frame(x):
        columns, categories = tuple(map(str, x.columns)), find_categories(x)
        array = frame_matrix(x, columns, categories)[0]
    else:
        array = as_numbers(x, name)
    if not streamed:
        require_memory(array.size * float_dtype().itemsize, f"{name}, of shape {array.shape},")
    matrix = array.reshape(len(array), -1)
    if weight is not None and len(weight) != len(matrix):
        raise ValueError(f"{name} has {len(matrix)} rows, but sample_weight has {len(weight)}")
    least_spread = float(np.finfo(float_dtype()).tiny) ** 0.4
    # Any point amid the data serves as a center, so a sample of the rows will do unless it looks degenerate.
    stride = 1 if scale or weight is not None else max(1, len(matrix) // _CENTER_ROWS) | 1
    mean, deviation = _moments(matrix[::stride], weight)
    if stride > 1 and not deviation.max() >= least_spread:
        mean, deviation = _moments(matrix, weight)
    if np.isnan(mean).any():
        feature = int(np.isnan(mean).argmax())
        column = repr(_feature_names(columns, categories)[feature]) if columns else feature
        raise ValueError(f"{name} has no finite values in column {column}")
    varies = deviation > 1e-15 * np.abs(mean)
    if not scale and varies.any() and deviation.max() < least_spread:
        raise ValueError(f"{name} varies by only {deviation.max():.0e}, too little for {float_dtype()}; scale it")
    if columns:
        varies &= np.repeat([c not in categories for c in columns], [len(categories.get(c, "x")) for c in columns])
    offset = mean if center else np.zeros_like(mean)
    if not scale and matrix.dtype == np.float32:
        offset = offset.astype(np.float32).astype(np.float64)
    factors = np.where(varies & scale, deviation, 1.0)
    return Scaling(offset, factors, array.shape[1:], columns, tuple(categories.items()), missing, name)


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


def _feature_names(columns: tuple[str, ...], categories: Categories) -> list[str]:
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


def _moments(matrix: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and standard deviation over its finite values, in one pass."""
    # Sums are taken around a value of the column itself, or the variance of far-away data would cancel.
    pivot = matrix[0 if weight is None else weight.argmax()].astype(np.float64)
    for feature in np.flatnonzero(~np.isfinite(pivot)):
        finite_values = (matrix[rows, feature][np.isfinite(matrix[rows, feature])] for rows in chunk_slices(matrix))
        pivot[feature] = next((values[0] for values in finite_values if len(values)), np.nan)
    mass, total, squares = np.zeros((3, matrix.shape[1]))
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in chunk_slices(matrix):
            shifted = matrix[rows] - pivot
            sums = np.einsum("rf->f", shifted)
            if weight is None and np.isfinite(sums).all():
                mass += len(shifted)
                weighted = shifted
            else:
                finite = np.isfinite(shifted)
                shares = finite if weight is None else finite * weight[rows, None]
                shifted = np.where(finite, shifted, 0)
                weighted = shifted * shares
                mass += shares.sum(0)
                sums = np.einsum("rf->f", weighted)
            total += sums
            squares += np.einsum("rf,rf->f", weighted, shifted)
        shift = total / mass
        return pivot + shift, np.sqrt(np.maximum(squares / mass - shift**2, 0))


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """JAX's CPU backend takes over a buffer aligned to 64 bytes, and copies any other."""
    size = math.prod(shape) * dtype.itemsize
    buffer = np.empty(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)
