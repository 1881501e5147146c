"""Measuring training rows, for their `Scaling`."""

from typing import Any

import numpy as np

from jaxcomp.core.arrays import float_dtype
from jaxcomp.data.columns import FrameMatrix, as_numbers, as_pandas, find_categories, is_frame
from jaxcomp.data.encoding import Scaling, chunk_slices, feature_names
from jaxcomp.data.extremes import Bulk, NeedsFloat64, are_few, blurs_in_float32, bulk_of, sample_of
from jaxcomp.host.machine import require_memory

_CENTER_ROWS = 1000


def fit_scaling(
    x: Any,
    *,
    center: bool,
    scale: bool,
    missing: bool = False,
    weight: np.ndarray | None = None,
    name: str = "the data",
    streamed: bool = False,
    robust: bool = False,
) -> Scaling:
    """Measure training rows. Indicators of categories are never scaled, or rare categories would dominate.

    With `robust`, a few wild values do not count, and rows that float32 cannot tell apart raise `NeedsFloat64`.
    """
    x, columns, categories = as_pandas(x), None, {}
    if is_frame(x):
        columns, categories = tuple(map(str, x.columns)), find_categories(x)
        array: Any = FrameMatrix(x, columns, categories)
    else:
        array = as_numbers(x, name)
    if not streamed:
        require_memory(array.size * float_dtype().itemsize, f"{name}, of shape {array.shape},")
    matrix = array if columns else array.reshape(len(array), -1)
    if weight is not None and len(weight) != len(matrix):
        raise ValueError(f"{name} has {len(matrix)} rows, but sample_weight has {len(weight)}")
    least_spread = float(np.finfo(float_dtype()).tiny) ** 0.4
    # Any point amid the data serves as a center, so a sample of the rows will do unless it looks degenerate.
    stride = 1 if scale or weight is not None else max(1, len(matrix) // _CENTER_ROWS) | 1
    measured, sample = matrix[::stride] if stride > 1 else matrix, sample_of(matrix)
    mean, deviation = _moments(measured, weight)
    if stride > 1 and not deviation.max() >= least_spread:
        mean, deviation = _moments(measured := matrix, weight)
    trimmed = robust and (center or scale) and _trim(mean, deviation, measured, weight, bulk_of(sample), scale)
    if np.isnan(mean).any():
        feature = int(np.isnan(mean).argmax())
        column = repr(feature_names(columns, categories)[feature]) if columns else feature
        raise ValueError(f"{name} has no finite values in column {column}")
    varies = deviation > 1e-15 * np.abs(mean)
    if not scale and varies.any() and deviation.max() < least_spread:
        error = NeedsFloat64 if float_dtype() == np.float32 else ValueError
        raise error(f"{name} varies by only {deviation.max():.0e}, too little for {float_dtype()}")
    if columns:
        varies &= np.repeat([c not in categories for c in columns], [len(categories.get(c, "x")) for c in columns])
    offset = mean if center else np.zeros_like(mean)
    if not scale and matrix.dtype == np.float32:
        offset = offset.astype(np.float32).astype(np.float64)
    factors = np.where(varies & scale, deviation, 1.0)
    if robust and float_dtype() == np.float32 and blurs_in_float32(sample, offset, factors):
        raise NeedsFloat64(f"{name} has rows that lie too close together, and too far from the origin, for float32")
    return Scaling(offset, factors, array.shape[1:], columns, tuple(categories.items()), missing, name, trimmed)


def _trim(mean: np.ndarray, deviation: np.ndarray, matrix: Any, weight: Any, bulk: Bulk, scale: bool) -> bool:
    """Measure again, in place, the columns that a few wild values dominate. The result says if there were any."""
    # Without scaling, a wild value matters only if it pulls the center far from the others.
    suspects = np.flatnonzero(deviation > bulk.width if scale else bulk.excludes(mean))
    if not suspects.size:
        return False
    values = np.concatenate([matrix[rows][:, suspects] for rows in chunk_slices(matrix)])
    wild = bulk.excludes(values, suspects)
    wild &= are_few(wild)
    mean[suspects], deviation[suspects] = _moments(np.where(wild, np.nan, values), weight)
    return bool(wild.any())


def _moments(matrix: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's weighted mean and standard deviation over its finite values, in one pass."""
    # Sums are taken around a value of the column itself, or the variance of far-away data would cancel.
    first = 0 if weight is None else weight.argmax()
    pivot = matrix[first : first + 1][0].astype(np.float64)
    for feature in np.flatnonzero(~np.isfinite(pivot)):
        finite_values = (_finite(matrix[rows][:, feature]) for rows in chunk_slices(matrix))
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


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]
