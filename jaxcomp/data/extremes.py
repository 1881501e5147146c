"""What a sample of the rows says about wild values, and about detail that float32 would lose."""

from typing import Any, NamedTuple

import numpy as np

MOST_SLIPS = 10
"""More wild rows than this may be a rare population, which a map has to find and a figure to show."""

_SAMPLE_ROWS, _FEWEST_ROWS = 256, 20
_WILD = 10  # Times the width of a column's middle 98%.
_MOST_WILD = 0.01  # More of the rows than this are a population, and no slip.
_CHUNK_VALUES = 2**18
_FEWEST_BITS = 10
_GROUP = 4  # So many rows have to lie close together, which a few near twins do not.


class NeedsFloat64(ValueError):
    """`fit` and `sweep` answer this by computing in float64. Only a caller of `prepare` sees it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; use fit or sweep, or turn on jax_enable_x64")


class Bulk(NamedTuple):
    """For each column, the width of most of its values, and the bounds beyond which a value is wild."""

    width: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def excludes(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        return (values < self.low[columns]) | (values > self.high[columns])


def sample_of(matrix: Any) -> np.ndarray:
    return np.asarray(matrix[:: max(1, len(matrix) // _SAMPLE_ROWS) | 1])


def bulk_of(sample: np.ndarray) -> Bulk:
    """A column that is mostly one value has no bulk, so nothing in it is wild."""
    ordered = np.sort(np.ascontiguousarray(sample.T, np.float64))  # Missing values come last.
    counts = len(sample) - np.isnan(ordered).sum(1)
    ends = np.maximum(counts // 100, 1)
    places = np.stack([ends, counts // 4, 3 * counts // 4, counts - 1 - ends], axis=1).clip(0, len(sample) - 1)
    low, lower, upper, high = np.take_along_axis(ordered, places, 1).T
    with np.errstate(invalid="ignore", over="ignore"):
        width = np.where((upper > lower) & (counts >= _FEWEST_ROWS), high - low, np.inf)
        return Bulk(width, low - _WILD * width, high + _WILD * width)


def are_few(wild: np.ndarray) -> np.ndarray:
    """Whether each column of a mask has some wild values, but few enough to be slips."""
    return (wild.sum(0) > 0) & (wild.sum(0) <= max(1, _MOST_WILD * len(wild)))


def wild_rows(x: Any) -> np.ndarray:
    """The numbers of the rows that have a wild value, if they are few. A mapped file is read once."""
    bulk, wild = bulk_of(sample_of(x)), np.zeros(len(x), bool)
    for first in range(0, len(x), size := max(_CHUNK_VALUES // x.shape[1], 1)):
        chunk = x[first : first + size]
        largest = max(float(np.fmax.reduce(chunk, None)), -float(np.fmin.reduce(chunk, None)))
        suspects = np.flatnonzero(np.minimum(-bulk.low, bulk.high) < largest)
        if (found := bulk.excludes(chunk[:, suspects], suspects)).any():
            wild[first : first + size] = found.any(1)
    return np.flatnonzero(wild & are_few(wild))


def blurs_in_float32(sample: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> bool:
    """Whether some group of rows is so tight, for its distance from the center, that rounding would merge them."""
    with np.errstate(invalid="ignore", over="ignore"):
        rows = np.nan_to_num((sample - offset) / scale, posinf=0, neginf=0)
        rows = rows[np.argsort(rows[:, np.abs(rows).max(0).argmax()])]
        steps = np.abs(np.diff(rows, axis=0)).max(1, initial=0)
        # Rows that differ only by the caller's own rounding count as one.
        noise = np.finfo(np.result_type(sample, np.float32)).eps * (np.abs(rows) + np.abs(offset) / scale).max(1)
        rows = rows[np.append(True, steps > 2 * noise[1:])]
        lagged = [np.abs(rows[_GROUP - 1 :] - rows[lag : lag + 1 - _GROUP]) for lag in range(_GROUP - 1)]
        spans = np.max(lagged, axis=(0, 2), initial=0)
        sizes = np.abs(rows[_GROUP - 1 :]).max(1, initial=0)
    return bool((spans < 2**_FEWEST_BITS * np.finfo(np.float32).eps * sizes).sum() > 1)
