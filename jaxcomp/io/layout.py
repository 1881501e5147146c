"""Where the table is in a text file: its separator, its header and its first row of data."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from jaxcomp.io.cells import is_number

SAMPLE_ROWS = 200
SEPARATORS = ("\t", ";", "|", ",")  # on a tie the comma loses, since it may be a decimal mark

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """What the first rows say about a table. Rows count from 0."""

    names: Row | None
    title_rows: int  # rows above the header, or above the data if there is no header
    start: int  # the first row of data
    width: int
    numeric: frozenset[int]  # the columns that hold mainly numbers


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The cells of each row, in the dialect in which pandas then reads the file."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str], separator: str | None) -> tuple[list[str], str]:
    """The lines, with runs of blanks closed up if these part the cells, and the separator."""
    if separator is not None and separator != " ":
        return lines, separator
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    sample += islice((line for line in lines[SAMPLE_ROWS:] if "\t\t" in line), SAMPLE_ROWS)
    best = max(SEPARATORS, key=lambda mark: _agreement(sample, mark))
    agreeing = _agreement(sample, best)
    # Runs of blanks come first, so that single blanks may stand inside names.
    marks = " " if _single_blanks_part_numbers(sample[len(sample) // 2 :]) else "\t "
    blank = max(marks, key=lambda mark: _agreement(_close_up(sample, mark), mark))
    blank_agreeing = _agreement(_close_up(sample, blank), blank)

    if separator == " " or 2 * agreeing < len(sample) < 2 * blank_agreeing:
        by_blanks = True
    elif best == ",":
        by_blanks = blank_agreeing >= agreeing and _commas_are_decimal(sample[len(sample) // 2 :])
    else:
        by_blanks = best == "\t" and blank_agreeing > agreeing and 2 * blank_agreeing > len(sample)
    if by_blanks:
        return _close_up(lines, blank), blank
    return lines, best if agreeing else ","


def find_layout(rows: list[Row], header: bool | None, missing_words: Collection[str]) -> Layout:
    """Tell title, header and data apart in the first rows of a table."""
    filled = {place: row for place, row in enumerate(rows) if any(row)}
    if not filled:
        raise ValueError("the file is empty")
    # Counting from below lets the data, not a title, win a tie.
    width = Counter(len(row) for row in reversed(filled.values())).most_common(1)[0][0]
    body = [row for row in filled.values() if len(row) == width]
    lower = body[len(body) // 2 :]
    used = [column for column in range(width) if any(row[column] for row in lower)]
    numeric = frozenset(c for c in used if _mainly_numbers([row[c] for row in lower], missing_words))

    def count(row: Row) -> tuple[int, int]:
        """How many numbers and how many words a row has where numbers belong."""
        cells = [cell for c, cell in enumerate(row) if c in numeric and cell not in missing_words]
        numbers = sum(map(is_number, cells))
        return numbers, len(cells) - numbers

    def is_full(row: Row) -> bool:
        return len(row) == width and 2 * (_filled(row) + (not row[0])) > len(used)

    def is_data(row: Row) -> bool:
        numbers, words = count(row)
        is_title = 2 * len(row) <= width and not is_number(row[0])  # such as "Counts, 2007"
        return numbers > 0 and numbers >= words and not is_title

    leading: list[int] = []
    for place, row in filled.items():
        if is_full(row) and (is_data(row) or not numeric):
            leading += [] if numeric else [place]
            break
        leading.append(place)

    named = [place for place in leading if is_full(rows[place])]
    if named:
        fullest = max(_filled(rows[place]) for place in named)
        top = max(place for place in named if _filled(rows[place]) == fullest)
        while top - 1 in named and _filled(rows[top - 1]) == fullest:
            top -= 1
    else:
        top = next((p for p, row in filled.items() if is_data(row) or is_full(row)), min(filled))
    first, below = rows[top], [row for p, row in filled.items() if p > top and len(row) == width]

    looks_named = header is None and _is_header(first, below, numeric, *count(first), place=top)
    above = max((place for place in filled if place < top), default=None)
    if not (named or looks_named or header is False) and above is not None and len(first) == width:
        names = _uneven_header(rows[above], above, body)
        if names is not None:
            return Layout(names, above, top, width, numeric)
    header = looks_named if header is None else header
    return Layout(first if header else None, top, top + header, width, numeric)


def _is_header(first: Row, below: list[Row], numeric: frozenset[int], numbers: int, words: int, place: int) -> bool:
    def recurs(column: int) -> bool:
        return any(row[column] == first[column] for row in below)

    if not numeric:
        return not any(cell and cell == other for row in below for cell, other in zip(first, row, strict=False))
    if words > numbers:
        return True
    values = {c: first[c] for c in sorted(numeric) if c < len(first) and is_number(first[c])}
    whole_over_fractions = len(below) > 4 and all(
        cell.isdigit() and not any(row[c].isdigit() for row in below) for c, cell in values.items()
    )
    if list(values.values()) in (["0"], ["0", "1"]) and not words:
        return whole_over_fractions  # the names that pandas gives to an array's columns

    def counts_up(row: Row) -> bool:
        return _counts_up([row[c] for c in values])

    if not counts_up(first) or 4 * sum(map(counts_up, below)) > len(below):
        if not words:
            return False
    else:
        # Names such as 1, 2, 3 or years need a second sign that they are not data.
        categories = [
            c for c in range(len(first)) if c not in numeric and 2 * len({row[c] for row in below}) <= len(below)
        ]
        if words or whole_over_fractions or not first[0] or not all(map(recurs, categories)):
            return True
    raise ValueError(
        f"row {place + 1} ({', '.join(first[:4])}) could be column names or data; "
        "say which with --header yes or --header no"
    )


def _uneven_header(row: Row, place: int, body: list[Row]) -> Row | None:
    """The names in a row just above the data that has another width, or None for a title."""
    width = len(body[0])
    if row[0] == "#" and len(row) == width + 1:  # NumPy's savetxt
        return row[1:]
    if len(row) > width and all(row[:width]) and not any(row[width:]):
        return row[:width]
    if len(row) == width - 1 and not any(data[-1] for data in body):  # a separator ends each row
        return [*row, ""]
    row_names = {data[0] for data in body if not re.fullmatch(r"-?\d*[.,]\d+", data[0])}
    if len(row) == width - 1 > 1 and len(row_names) == len(body):  # R gives them no heading
        return ["", *row]
    if row[0].startswith("#") or (_filled(row) == 1 and (width > 2 or len(row) == width)):
        return None
    raise ValueError(
        f"row {place + 1} has {len(row)} cells and the rows below have {width}; "
        f"name the separator with --separator, or leave a title out with --skip {place + 1}"
    )


def _counts_up(cells: Row) -> bool:
    try:
        steps = [b - a for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells)]
    except ValueError:
        return False
    return len(steps) >= 2 and min(steps) > 0 and (len(set(steps)) == 1 or len(steps) >= 8)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _mainly_numbers(cells: Row, missing_words: Collection[str]) -> bool:
    present = [cell for cell in cells if cell not in missing_words]
    return bool(present) and 2 * sum(map(is_number, present)) >= len(present)


def _agreement(lines: list[str], separator: str) -> int:
    """How many lines split into the commonest number of cells, above one."""
    try:
        widths = Counter(len(row) for row in split_rows(lines, separator) if len(row) > 1)
    except csv.Error:  # Split at the wrong mark, a wide row is one cell of more than csv's limit.
        return 0
    return max(widths.values(), default=0)


def _close_up(lines: list[str], separator: str) -> list[str]:
    blanks = re.compile(r"[ \t]+" if separator == " " else r"[ \t]{2,}")
    return [blanks.sub(separator, line.strip()) + "\n" for line in lines]


def _single_blanks_part_numbers(lines: list[str]) -> bool:
    """As beside the widest value of an aligned column."""
    cells = (cell.split() for line in _close_up(lines, "\t") for cell in line.split("\t") if " " in cell)
    return any(is_number(left) and is_number(right) for words in cells for left, right in pairwise(words))


def _commas_are_decimal(lines: list[str]) -> bool:
    words = [word for line in lines for word in line.split() if "," in word]
    return all(is_number(word) and word[0] != "," != word[-1] for word in words) and all(
        len(line.split()) > 1 for line in lines
    )
