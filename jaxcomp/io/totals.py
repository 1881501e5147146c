"""Rows of totals, which are known by their arithmetic, whatever they are called."""

import numpy as np

_FEWEST_ROWS = 3  # With fewer rows to add up, a sum is too often chance.
_ENOUGH_ROWS = 10  # With fewer, a summary needs two numbers, and nothing but sums and means.
_LONGEST_FOOTER = 5
_ROUNDING = 0.01


def rows_of_data(numbers: np.ndarray) -> slice:
    """All rows of a table's numeric columns, but for totals on top, or totals below and whatever follows them.

    >>> rows_of_data(np.array([[1, 10], [2, 20], [4, 40], [7, 70], [2.333, 23.33]]))
    slice(0, 3, None)
    """
    count, sizes = len(numbers), np.abs(numbers)
    inner, outer = sizes[1:-_LONGEST_FOOTER], np.vstack([sizes[:1], sizes[-_LONGEST_FOOTER:]])
    if inner.size and not (outer > np.fmax.reduce(inner, initial=0)).any():
        return slice(0, count)
    for stop in range(max(count - _LONGEST_FOOTER, _FEWEST_ROWS), count):
        if _holds_totals(numbers[stop:], numbers[:stop]):
            return slice(0, stop)
    return slice(int(count > _FEWEST_ROWS and _holds_totals(numbers[:1], numbers[1:])), count)


def _holds_totals(summary: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the summary starts with a row of sums or means, and has a row with a sum."""
    with np.errstate(all="ignore"):
        sums, low, high = np.nansum(rows, axis=0), np.fmin.reduce(rows), np.fmax.reduce(rows)
        # A sum that is no larger than one of its terms could well be another row of data.
        stands_out = np.isfinite(sums) & (np.abs(sums) > (1 + _ROUNDING) * np.maximum(high, -low))
        stands_out &= (np.abs(rows) > 0).sum(0) >= _FEWEST_ROWS
        is_counter = (np.diff(np.vstack([rows[-_FEWEST_ROWS:], summary[:1]]), axis=0) == 1).all(0)
        is_sum = np.isclose(summary, sums, _ROUNDING / 10, 0) & stands_out & ~is_counter
        if not is_sum.any():
            return False
        is_mean = np.abs(summary - sums / (~np.isnan(rows)).sum(0)) < _ROUNDING * (high - low)
    counts = ~np.isnan(summary) & ((summary != 0) | (sums != 0))
    explained, filled = ((is_sum | is_mean) & counts).sum(1), counts.sum(1)
    if len(rows) < _ENOUGH_ROWS:
        return bool(filled[0] > 1 and (explained == filled).all())
    is_summary = 2 * explained >= np.maximum(filled, 1)
    return bool(is_summary[0] and (is_summary & is_sum.any(1)).any())
