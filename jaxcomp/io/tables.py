"""Reading tables as people save them, and writing tables that spreadsheets open safely."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, TextIO
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from jaxcomp.data.names import listing
from jaxcomp.io.cells import (
    FORMULA,
    MISSING_WORDS,
    are_codes,
    are_plain_integers,
    as_numbers,
    as_text,
    is_number,
    near_twins,
)
from jaxcomp.io.content import as_string, format_of, read_content
from jaxcomp.io.delimited import Cells, column_names, read_delimited, text_columns
from jaxcomp.io.errors import naming_file
from jaxcomp.io.som_pak import is_lrn, is_som_pak, read_lrn, read_som_pak
from jaxcomp.io.totals import rows_of_data

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum)\b")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "blank": " ", "space": " "}


def read_table(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
    missing: Collection[str] = (),
    text: Collection[str] = (),
    strays: Literal["raise", "keep"] = "raise",
    verbatim: bool = False,
) -> pd.DataFrame:
    """Read delimited text, `.xlsx`, Parquet, `.npy`, SOM_PAK `.dat` or ESOM `.lrn`, under any name, packed or not.

    Each column comes back as numbers or as text, with NaN for missing values. An unnamed first column
    becomes the index. What is left as None is worked out from the file; where the file is
    ambiguous, a ValueError names the option that settles it.

    Args:
        path: The file.
        separator: One character, "tab", or "blank" for runs of blanks.
        decimal: The decimal mark, "." or ",".
        header: Whether the table starts with column names.
        skip: Lines to leave out at the top.
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file.
        missing: Words that mean a missing value, besides empty cells, NA, N/A, NaN and null.
        text: Columns to keep as they were typed, even if they hold numbers or `NA`.
        strays: With "keep", a numeric column with a stray word comes back as text, and
            `attrs["problems"]` maps its name to the message that would have been raised.
        verbatim: Give the same rows and columns as text, as they were typed. Only empty cells are missing.

    Returns:
        The table. `attrs["notes"]` lists what was skipped or looks like a slip, `attrs["named"]`
        says whether the file names its columns, and `attrs["label"]` is the class column of a
        `.dat` or `.lrn` file, and `attrs["weight"]` a `.dat` file's column of sample weights. `attrs["hollow"]` has
        the places at which rows of bare separators were taken out, and `attrs["infinities"]` says where each
        column's first infinite value is.
    """
    path = Path(path)
    separator = _SEPARATOR_NAMES.get(separator, separator) if separator else None
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"the separator must be one character, tab or blank, not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be . or , and not {decimal!r}")
    if skip < 0:
        raise ValueError(f"skip must be at least 0, not {skip}")
    missing, text = ([words] if isinstance(words, str) else words for words in (missing, text))
    missing_words = {*MISSING_WORDS, *missing}

    with naming_file(path):
        content = read_content(path)
        kind = format_of(content)
        if kind == "xls":
            raise ValueError("this is an old .xls workbook, or one with a password; save it as .xlsx or as CSV")
        if kind in ("npy", "parquet"):
            cells = _read_array(content) if kind == "npy" else _read_parquet(content)
        elif kind == "xlsx":
            lines = _sheet_as_text(content, sheet, decimal or ".")
            cells = read_delimited(lines, ",", decimal, header, skip, missing_words, text, verbatim)
        elif is_lrn(lines := as_string(content, encoding)):
            cells = read_lrn(lines)
        elif is_som_pak(lines) and separator is None and not skip:
            cells = read_som_pak(lines)[1]
        else:
            cells = read_delimited(lines, separator, decimal, header, skip, missing_words, text, verbatim)
        table = typed_table(cells, missing, decimal, text, verbatim)
    for faults in ("problems", "infinities"):
        table.attrs[faults] = {name: f"{path}: {fault}" for name, fault in table.attrs[faults].items()}
    if table.attrs["problems"] and strays == "raise":
        raise ValueError(next(iter(table.attrs["problems"].values())))
    return table


def write_table(table: pd.DataFrame, target: str | PathLike[str] | TextIO) -> None:
    """Write CSV, without the index, in which text such as `=1+1` stays text in a spreadsheet.

    Such a cell gets an apostrophe in front, which `read_table` takes off again.

    >>> import sys
    >>> write_table(pd.DataFrame({"label": ["=1+1"], "x": [-2.5]}), sys.stdout)
    label,x
    '=1+1,-2.5
    """
    safe = table.copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [_inert(cell) for cell in table.iloc[:, place]]
            safe.isetitem(place, pd.Series(cells, table.index, dtype=object).array)
    names = [str(_inert(name)) for name in table.columns]
    content = safe.to_csv(index=False, header=names, lineterminator="\n")
    if isinstance(target, str | PathLike):
        # Excel reads accents correctly only after a byte order mark.
        Path(target).write_bytes(content.encode("utf-8" if content.isascii() else "utf-8-sig"))
    else:
        target.write(content)


def typed_table(
    cells: Cells,
    missing: Collection[str] = (),
    decimal: str | None = None,
    text: Collection[str] = (),
    verbatim: bool = False,
) -> pd.DataFrame:
    """Make each column numbers or text. One that is neither stays text, with its problem noted."""
    if cells.frame.empty:
        raise ValueError("there are no rows of data")
    as_is = text_columns(text, list(cells.frame.columns))
    columns, problems, notes = {}, {}, list(cells.notes)
    for name, column in cells.frame.items():
        try:
            columns[name] = _typed_column(column, cells, missing, decimal, name in as_is)
        except ValueError as problem:
            columns[name], problems[name] = as_text(column, [*MISSING_WORDS, *missing]), str(problem)
        if columns[name].dtype.kind not in "iuf" and (twins := near_twins(columns[name])):
            notes.append(f"column {name!r} has both {twins[0]!r} and {twins[1]!r}")

    table = pd.DataFrame(columns)
    numbers = table.select_dtypes("number")
    values = numbers.to_numpy(float)
    is_called_total = any(_TOTAL.match(cell) for cell in table.iloc[-1] if isinstance(cell, str))
    if cells.separator and len(kept := rows_of_data(values, is_called_total)) < len(table):
        note = f"left out the totals: row {listing(table.index.delete(kept))}"
        shorter = replace(cells, frame=cells.frame.iloc[kept], notes=[note, *cells.notes])
        shorter.hollow = [int(kept.searchsorted(place)) for place in cells.hollow if place <= kept[-1]]
        return typed_table(shorter, missing, decimal, text, verbatim)
    infinities = {
        name: f"row {numbers.index[row]}, column {name!r} has {numbers[name].iloc[row]}"
        for name, row, found in zip(numbers, np.isinf(values).argmax(0), np.isinf(values).any(0), strict=True)
        if found
    }
    if verbatim:
        table, problems = cells.frame.apply(as_text, missing_words=[""]), {}
    table = table.reset_index(drop=True)
    if cells.key is not None and columns[cells.key].is_unique and len(columns) > 1:
        table = table.set_index(cells.key)
        table.index.name = "id" if re.fullmatch(r"column \d+|Unnamed: 0", cells.key) else cells.key
    table.attrs = {"notes": notes, "problems": problems, "infinities": infinities, "hollow": cells.hollow}
    table.attrs |= {"named": cells.named, "label": cells.label, "weight": cells.weight}
    return table


def _typed_column(
    column: pd.Series, cells: Cells, missing: Collection[str], decimal: str | None, as_is: bool
) -> pd.Series:
    is_name = column.name in (cells.key, cells.label)
    if as_is or column.dtype.kind not in "iuf":
        # A label in a file of SOM_PAK, which has its own sign for a missing value, may well be "na".
        keeps_words = as_is or cells.typed or (is_name and cells.separator is None)
        column = as_text(column, ["", *missing, *(() if keeps_words else MISSING_WORDS)])
        if (
            as_is
            or cells.typed
            or are_codes(column.dropna().to_numpy())
            or (is_name and not are_plain_integers(column))
        ):
            return column
        numbers = as_numbers(column, decimal, cells.separator)
        column = column if numbers is None else numbers
    is_whole = column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.astype(np.int64) if is_whole else column  # So that 12.0 and 12 are one label.


def _read_parquet(content: bytes) -> Cells:
    try:
        frame = pd.read_parquet(io.BytesIO(content))
    except ImportError:
        raise ValueError("reading Parquet needs pyarrow: pip install pyarrow") from None
    has_key = frame.index.name is not None or frame.index.dtype.kind not in "iu"
    frame = frame.reset_index(names=frame.index.name or "id") if has_key and frame.index.nlevels == 1 else frame
    numbers = {name: "float64" if frame[name].hasnans else None for name in frame.select_dtypes(["number", "bool"])}
    frame = frame.astype(
        {n: dtype or ("float64" if frame[n].dtype.kind == "f" else "int64") for n, dtype in numbers.items()}
    )
    frame = frame.set_axis(column_names(list(map(str, frame.columns))), axis=1).set_axis(range(1, len(frame) + 1))
    return Cells(frame, key=frame.columns[0] if has_key else None, typed=True)


def _read_array(content: bytes) -> Cells:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.ndim == 0 or array.size == 0:
        raise ValueError("there are no rows of data")
    if array.dtype.names:
        frame = pd.DataFrame(array)
    elif array.dtype.kind in "biufU":
        rows = array.reshape(len(array), -1)
        rows = rows.astype({"b": np.int64, "U": str}.get(rows.dtype.kind, np.float64), copy=False)
        frame = pd.DataFrame(rows, columns=column_names([""] * rows.shape[1]))
    else:
        raise ValueError(f"the array holds {array.dtype}, not real numbers")
    frame.index += 1
    return Cells(frame, named=bool(array.dtype.names))


def _sheet_as_text(content: bytes, sheet: str | None, decimal: str) -> str:
    """A sheet as CSV, so that titles, headers and missing values are found as in any other table."""
    try:
        sheets = pd.read_excel(io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (BadZipFile, KeyError):
        raise ValueError("this is no Excel workbook, or a damaged one") from None
    names = [name for name, cells in sheets.items() if not cells.empty]
    if sheet is not None:
        chosen = [name for name in names if name.strip().casefold() == sheet.strip().casefold()]
        if not chosen:
            raise ValueError(f"no sheet {sheet!r} holds data; there are {listing(names)}")
        names = chosen[:1]
    if len(names) > 1:  # a sheet of notes holds next to no numbers
        numbers = {name: sheets[name].map(lambda c: is_number(str(c))).sum().sum() for name in names}
        names = [name for name in names if numbers[name] > 1] or names
    if len(names) > 1:
        raise ValueError(f"several sheets hold data ({listing(names)}); choose one with --sheet")
    if not names:
        return ""
    # A number cell is spelled with the decimal mark that it will be read with, so that it keeps its value.
    cells = sheets[names[0]].map(
        lambda cell: repr(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
    )
    return cells.to_csv(index=False, header=False, lineterminator="\n")


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = re.sub(r"\r\n?", "\n", cell)  # a bare carriage return would start a row, unquoted
    harmless = is_number(cell) or cell in ("+", "-")
    return f"'{cell}" if re.match(FORMULA, cell) and not harmless else cell
