"""The caller's arrays, lists and data frames as a matrix of numbers, or an error that names the cause."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxcomp.data.names import match_columns

MOST_CATEGORIES = 1_000
"""A text column with more values than this is a name or an id, not a feature."""

Categories = dict[str, tuple[str, ...]]


def is_frame(x: Any) -> bool:
    return hasattr(x, "columns") and hasattr(x, "iloc")


def as_pandas(x: Any) -> Any:
    """Another library's data frame, such as polars' or Arrow's, as pandas'. Anything else is returned as it is."""
    if is_frame(x) or not hasattr(x, "columns"):
        return x
    import narwhals as nw
    import pandas as pd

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


def frame_matrix(frame: Any, columns: Sequence[str], categories: Categories) -> tuple[np.ndarray, np.ndarray]:
    """The named columns as numbers, a text column as one indicator for each category.

    Returns the matrix, and a mask of the indicators that are unknown because their category was never seen.
    """
    if len(frame) == 0 or len(columns) == 0:
        raise ValueError(f"the data is empty: its shape is {frame.shape}")
    parts, unseen = [], []
    for name, found in zip(columns, match_columns(columns, list(frame.columns)), strict=True):
        column = frame[found]
        if name in categories:
            part, unknown = _indicators(name, column, categories[name])
        else:
            part = as_numbers(column.to_numpy(), f"column {name!r}").astype(float)[:, None]
            unknown = np.zeros(part.shape, bool)
        parts.append(part)
        unseen.append(unknown)
    return np.hstack(parts), np.hstack(unseen)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _indicators(name: str, column: Any, categories: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    positions, values = column.factorize()
    code_of: dict[Any, int] = {category: code for code, category in enumerate(categories)}
    # A missing value turns a column of integers into floats, and 1.0 is still the category 1.
    code_of |= {float(category): code for category, code in code_of.items() if _is_number(category)}
    found = [code_of.get(str(value), code_of.get(value, np.nan)) for value in values]
    codes, missing = np.array([*found, np.nan])[positions], positions < 0
    unseen = np.isnan(codes) & ~missing
    if unseen.any():
        shown = ", ".join(map(repr, sorted({str(values[place]) for place in np.unique(positions[unseen])})[:5]))
        warnings.warn(f"column {name!r} has categories not seen in training ({shown}), taken as unknown", stacklevel=2)
    indicators = (codes[:, None] == np.arange(len(categories))).astype(float)
    indicators[missing | unseen] = np.nan
    return indicators, np.broadcast_to(unseen[:, None], indicators.shape)
