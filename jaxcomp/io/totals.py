"""Rows of totals, which are known by their arithmetic, in any language."""

import numpy as np

_FEWEST_ROWS = 3  # With fewer rows to add up, a sum is too often chance.
_ENOUGH_ROWS = 10  # With fewer, a summary needs two numbers, and nothing but sums and means.
_LONGEST_FOOTER = 5
_LONGEST_GROUP = 10_000
_ROUNDING = 0.01


def rows_of_data(numbers: np.ndarray, last_is_called_total: bool = False) -> np.ndarray:
    """The places of a table's rows, but for subtotals, totals on top, and totals below with whatever follows them.

    >>> rows_of_data(np.array([[1, 10], [2, 20], [4, 40], [7, 70], [2.333, 23.33]])).tolist()
    [0, 1, 2]
    """
    places = np.arange(len(numbers))
    with np.errstate(all="ignore"):
        if subtotals := _subtotals(numbers):
            return np.delete(places[: subtotals[-1] + 1], subtotals)
        # A name settles what one sum in a short table cannot.
        if last_is_called_total and len(numbers) > 2:
            sums = np.nansum(numbers[:-1], axis=0)
            if (_agree(numbers[-1], sums) & (sums != 0)).any():
                return places[:-1]
        return places[_between_totals(numbers)]


def _agree(values: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return np.isclose(values, sums, _ROUNDING / 10, 0)


def _subtotals(numbers: np.ndarray) -> list[int]:
    """The rows that each add up the group above them, if such groups fill the table down to its footer."""
    ends, telling, start, reach = [], 0, 0, _ENOUGH_ROWS
    while start + 1 < len(numbers) and reach <= _LONGEST_GROUP:
        window = numbers[start : start + reach]
        below, sums = window[1:], np.nancumsum(window[:-1], axis=0)
        closes = (_agree(below, sums) | np.isnan(below)).all(1) & (np.abs(below) > 0).any(1)
        if closes.any():
            size = int(closes.argmax()) + 1
            # Numbers of both signs often add up to the next one by chance.
            above, under = (window[:size] > 0).sum(0), (window[:size] < 0).sum(0)
            telling += bool(((above + under >= _FEWEST_ROWS) & (above * under == 0)).any())
            ends.append(start + size)
            start, reach = start + size + 1, _ENOUGH_ROWS
        elif start + reach >= len(numbers):
            break
        else:
            reach *= 10
    rest = numbers[start:]
    if telling < max(2, len(ends) / 2) or len(rest) > _LONGEST_FOOTER:
        return []
    # Below the last group, numbers may stand only under a grand total.
    return ends if np.isnan(rest).all() or _agree(rest[0], np.nansum(numbers[ends], axis=0)).any() else []


def _between_totals(numbers: np.ndarray) -> slice:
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
    sums, low, high = np.nansum(rows, axis=0), np.fmin.reduce(rows), np.fmax.reduce(rows)
    # A sum that is no larger than one of its terms could well be another row of data.
    stands_out = np.isfinite(sums) & (np.abs(sums) > (1 + _ROUNDING) * np.maximum(high, -low))
    stands_out &= (np.abs(rows) > 0).sum(0) >= _FEWEST_ROWS
    is_counter = (np.diff(np.vstack([rows[-_FEWEST_ROWS:], summary[:1]]), axis=0) == 1).all(0)
    is_sum = _agree(summary, sums) & stands_out & ~is_counter
    if not is_sum.any():
        return False
    is_mean = np.abs(summary - sums / (~np.isnan(rows)).sum(0)) < _ROUNDING * (high - low)
    counts = ~np.isnan(summary) & ((summary != 0) | (sums != 0))
    explained, filled = ((is_sum | is_mean) & counts).sum(1), counts.sum(1)
    if len(rows) < _ENOUGH_ROWS:
        return bool(filled[0] > 1 and (explained == filled).all())
    is_summary = 2 * explained >= np.maximum(filled, 1)
    return bool(is_summary[0] and (is_summary & is_sum.any(1)).any())
