"""The cells of a delimited text file, under their column names."""

import csv
import io
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

import pandas as pd

from jaxcomp.data.names import find_column, listing, match_column
from jaxcomp.io.cells import are_codes, as_text, decimal_mark, is_number
from jaxcomp.io.layout import SAMPLE_ROWS, Layout, find_layout, find_separator, split_rows


@dataclass
class Cells:
    """A table whose columns are not all typed yet. Its index counts the file's rows from 1."""

    frame: pd.DataFrame
    named: bool = True  # whether the file names its columns
    key: str | None = None  # the column that names the rows
    label: str | None = None  # the column that the format marks as the class
    weight: str | None = None  # the column that the format marks as the sample weights
    separator: str | None = None  # None in a format that only programs write
    typed: bool = False  # whether the format tells numbers from text
    notes: list[str] = field(default_factory=list)
    hollow: list[int] = field(default_factory=list)  # where rows of bare separators stood among the rows


def column_names(header: list[str]) -> list[str]:
    """Tidy and distinct names; a column without one is named after its place."""
    names: dict[str, None] = {}
    for place, cell in enumerate(as_text(pd.Series(header, dtype=object), ()), start=1):
        name = " ".join(cell.split()) or f"column {place}"
        while name in names:
            name = f"{name} ({place})"
        names[name] = None
    return list(names)


def text_columns(typed: Iterable[str], names: list[str]) -> set[str]:
    """The columns to keep as text. An unnamed index column answers to "id"."""
    return {find_column(name, names) for name in typed if match_column(name, names) or name.lower() != "id"}


def read_delimited(
    content: str,
    separator: str | None,
    decimal: str | None,
    header: bool | None,
    skip: int,
    missing_words: Collection[str],
    text: Collection[str],
    verbatim: bool,
) -> Cells:
    """Find the table in a file's content and let pandas parse it."""
    lines = io.StringIO(content.replace("\0", "")).readlines()
    lines[:skip] = ["\n"] * len(lines[:skip])  # blanked, so that the rows keep their numbers
    filled = [place for place, line in enumerate(lines) if not line.isspace()]
    if len(filled) > 1 and lines[filled[0]].strip() == str(len(filled) - 1) and not is_number(lines[filled[1]].strip()):
        lines[filled[0]] = "\n"  # It only counts the rows.
    lines, separator = find_separator(lines, separator)
    blank = next((place for place, line in enumerate(lines) if line.strip()), 0)
    rows = islice(split_rows(lines, separator), blank + SAMPLE_ROWS)
    sample = [[cell.strip() for cell in row] for row in rows]
    layout = find_layout(sample, header, missing_words)
    if layout.names is not None and len(layout.names) != layout.width:
        raise _ragged(layout.title_rows + 1, len(layout.names), layout.width)
    names = column_names(layout.names or [""] * layout.width)

    data = [row for row in sample[layout.start :] if len(row) == layout.width]
    samples = {names[c]: [row[c] for row in data if row[c] not in missing_words] for c in layout.numeric}
    as_typed = text_columns(text, names) | {name for name in samples if verbatim or are_codes(samples[name])}
    marks = {name: decimal or decimal_mark(set(samples[name][:50])) for name in samples if name not in as_typed}
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for _ in islice(reader, layout.start):
        pass
    body = lines[reader.line_num :]  # a quoted cell may span lines, so rows are not lines
    frame, empty = _parse(body, separator, layout, names, marks, missing_words)

    cells = Cells(frame.drop(index=list(empty)), named=layout.names is not None, separator=separator)
    if any(map(any, sample[: layout.title_rows])):
        cells.notes.append(f"took the rows above row {layout.title_rows + 1} for a title")
    if inner := [row for row in empty if len(cells.frame) and row < cells.frame.index[-1]]:
        cells.notes.append(f"found empty rows: {listing(inner)}")
        cells.hollow = cells.frame.index.searchsorted([row for row in inner if empty[row] > 1]).tolist()
    unnamed = [name for name, cell in zip(names, layout.names or names, strict=True) if not cell]
    spare = unnamed if cells.named else names[:1] + names[-1:]
    cells.frame = cells.frame.drop(columns=[n for n in spare if cells.frame[n].isna().all()])
    cells.key = next((name for name in cells.frame.columns[:1] if name in (*unnamed, "Unnamed: 0")), None)
    return cells


def _parse(
    body: list[str],
    separator: str,
    layout: Layout,
    names: list[str],
    marks: dict[str, str | None],
    missing_words: Collection[str],
) -> tuple[pd.DataFrame, dict[int, int]]:
    """The rows below the header, and for the number of each empty one, how many cells it has.

    `marks` has the decimal mark that the first rows prove for each numeric column, if any. pandas reads with the
    commonest, and any column for which that leaves a doubt comes back as text.
    """
    if not any(map(str.strip, body)):
        raise ValueError("there are column names but no rows of data")
    content = "".join([separator.join(["_"] * len(names)) + "\n", *body]).encode()
    mark = max(".,", key=list(marks.values()).count)

    def read(columns: list[str], numeric: Collection[str]) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    io.BytesIO(content),
                    sep=separator,
                    header=0,
                    names=names,
                    usecols=columns,
                    index_col=False,
                    dtype={name: str for name in columns if name not in numeric},
                    decimal=mark,
                    na_values={name: list(missing_words) if name in numeric else [""] for name in columns},
                    keep_default_na=False,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                )
        except pd.errors.ParserError as error:
            raise ValueError(f"a quotation mark is never closed ({str(error).strip()})") from None

    def is_settled(name: str, kind: str) -> bool:
        return kind in "iu" or (kind == "f" and (marks[name] == mark or (separator, mark) == (",", ".")))

    frame = read(names, marks)
    if again := [name for name, dtype in frame.dtypes.items() if name in marks and not is_settled(name, dtype.kind)]:
        frame[again] = read(again, ())
    frame.index += layout.start + 1

    # pandas pads short rows and cuts long ones in silence, so doubtful tables are counted through.
    empty = {}
    even = all(line.count(separator) == layout.width - 1 for line in body) and b'"' not in content
    if not even or frame.iloc[:, -1].isna().any():
        needed = max(frame.notna().any().to_numpy().nonzero()[0], default=0) + 1
        for number, row in enumerate(split_rows(body, separator), start=layout.start + 1):
            if not "".join(row).strip():
                empty[number] = len(row)
            elif len(row) < needed or any(map(str.strip, row[layout.width :])):
                raise _ragged(number, len(row), layout.width)
    return frame, empty


def _ragged(row: int, cells: int, width: int) -> ValueError:
    return ValueError(
        f"row {row} has {cells} cell{'s' * (cells != 1)} where the others have {width}; "
        "correct it, or name the separator with --separator"
    )
