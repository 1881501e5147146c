"""The caller's arrays, lists and data frames as a matrix of numbers, or an error that names the cause."""

__lazy_modules__ = ["narwhals", "pandas"]

import warnings
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from jaxcomp.data.names import match_columns
from jaxcomp.host.machine import require_memory

MOST_CATEGORIES = 1_000
"""A text column with more values than this is a name or an id, not a feature."""

_MISSING, _UNSEEN = -1, -2

Categories = dict[str, tuple[str, ...]]


def is_frame(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def as_pandas(x: Any) -> Any:
    """Another library's data frame, such as polars' or Arrow's, as pandas'. Anything else is returned as it is."""
    if is_frame(x) or not hasattr(x, "columns"):
        return x
    frame = nw.from_native(x, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return x
    # Column by column, since Narwhals' own `to_pandas` needs pyarrow.
    return pd.DataFrame(
        {
            one.name: pd.Categorical(one.to_list()) if one.dtype in (nw.Categorical, nw.Enum) else one.to_numpy()
            for one in frame.iter_columns()
        }
    )


def as_numbers(x: Any, what: str = "the data") -> np.ndarray:
    """A real-valued array with at least one row, not copied if it already is one."""
    if np.ma.isMaskedArray(x):
        x = np.ma.filled(x.astype(float), np.nan)
    if hasattr(x, "toarray"):
        raise ValueError(f"{what} is a sparse matrix; pass its .toarray()")
    try:
        array = np.asarray(x)
    except ValueError:
        raise ValueError(f"{what} is ragged: its rows have different lengths") from None
    if array.ndim == 0:
        raise ValueError(f"{what} must be an array of rows, got {type(x).__name__}")
    if array.size == 0:
        raise ValueError(f"{what} is empty: its shape is {array.shape}")
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "OUST":
        raise ValueError(f"{what} must hold real numbers, got {array.dtype}")
    try:
        return np.where(is_missing(array), np.nan, array.astype(object)).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold numbers in rows of one length: {error}") from None


def is_missing(values: np.ndarray) -> np.ndarray:
    """Where an array of any type holds None, NaN or pandas' NA."""
    if values.dtype.kind != "O":
        return values != values
    return np.fromiter(map(_is_missing_value, values.flat), bool, values.size).reshape(values.shape)


def _is_missing_value(value: Any) -> bool:
    same = value == value  # pandas' NA answers with itself, which has no truth value.
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def find_categories(frame: Any) -> Categories:
    """The values of each text column of a data frame."""
    if len({str(name) for name in frame.columns}) < len(frame.columns):
        raise ValueError(f"two columns have the same name among {', '.join(map(str, frame.columns))}")
    categories = {}
    for name, column in frame.items():
        if column.dtype.kind in "biuf":
            continue
        if column.dtype.kind in "Mmc":
            raise ValueError(f"column {name!r} holds {column.dtype} values; convert it to numbers or leave it out")
        counts = column.dropna().astype(str).value_counts()
        words = [value for value in counts.index if not _is_number(value)]
        if column.dtype.name != "category":
            if not words:
                continue
            if counts[words].sum() < counts.sum() / 10:
                row = column.index[(column.astype(str) == words[0]).to_numpy(bool, na_value=False)][0]
                raise ValueError(f"column {name!r} holds numbers, but row {row} has {words[0]!r}")
        if len(counts) > MOST_CATEGORIES:
            raise ValueError(
                f"text column {name!r} has {len(counts):,} different values, and the limit is {MOST_CATEGORIES:,}; "
                "leave it out"
            )
        categories[str(name)] = tuple(sorted(counts.index))
    return categories


class FrameMatrix:
    """A data frame's named columns as numbers, with an indicator for each category of a text column.

    Indicators take far more room than their codes, so they are made only for the rows that are sliced. Those of a
    category that training never saw are NaN, or else taken from `unknown`, which has a value for each feature.
    """

    dtype = np.dtype(np.float64)

    def __init__(self, frame: Any, columns: Sequence[str], categories: Categories, unknown: Any = None) -> None:
        if len(frame) == 0 or len(columns) == 0:
            raise ValueError(f"the data is empty: its shape is {frame.shape}")
        found = dict(zip(columns, match_columns(columns, list(frame.columns)), strict=True))
        starts = np.cumsum([0, *(len(categories.get(name, "x")) for name in columns)])
        self.shape = (len(frame), int(starts[-1]))
        self.size = len(frame) * self.shape[1]
        self._unknown = np.full(self.shape[1], np.nan) if unknown is None else unknown
        self._codes = [
            (slice(*starts[place : place + 2]), _codes(name, frame[found[name]], categories[name]))
            for place, name in enumerate(columns)
            if name in categories
        ]
        self._numeric = starts[:-1][[name not in categories for name in columns]]
        numbers = [as_numbers(frame[found[n]].to_numpy(), f"column {n!r}") for n in columns if n not in categories]
        self._numbers = np.stack(numbers, axis=1, dtype=float) if numbers else np.empty((len(frame), 0))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        numbers = self._numbers[rows]
        if not self._codes:
            return numbers
        require_memory(2 * self.dtype.itemsize * len(numbers) * self.shape[1], "a feature for each category")
        matrix = np.zeros((len(numbers), self.shape[1]))
        matrix[:, self._numeric] = numbers
        for features, all_codes in self._codes:
            codes = all_codes[rows]
            matrix[codes >= 0, features.start + codes[codes >= 0]] = 1
            matrix[codes == _MISSING, features] = np.nan
            matrix[codes == _UNSEEN, features] = self._unknown[features]
        return matrix

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _codes(name: str, column: Any, categories: tuple[str, ...]) -> np.ndarray:
    positions, values = column.factorize()
    code_of: dict[Any, int] = {category: code for code, category in enumerate(categories)}
    # A missing value turns a column of integers into floats, and 1.0 is still the category 1.
    code_of |= {float(category): code for category, code in code_of.items() if _is_number(category)}
    found = [code_of.get(str(value), code_of.get(value, _UNSEEN)) for value in values]
    if unseen := sorted(str(value) for value, code in zip(values, found, strict=True) if code == _UNSEEN):
        shown = ", ".join(map(repr, unseen[:5]))
        warnings.warn(f"column {name!r} has categories not seen in training ({shown}), taken as unknown", stacklevel=2)
    return np.array([*found, _MISSING])[positions]
