"""Reading tables as people save them, and writing tables that spreadsheets open safely."""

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
from jaxcomp.io.cells import FORMULA, MISSING_WORDS, as_numbers, as_text, is_number, near_twins
from jaxcomp.io.delimited import Cells, column_names, read_delimited, text_columns
from jaxcomp.io.errors import naming_file
from jaxcomp.io.som_pak import is_som_pak, read_lrn, read_som_pak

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
    """Read delimited text, `.xlsx`, `.npy`, SOM_PAK `.dat` or ESOM `.lrn`.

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
        text: Columns to keep as text even if they hold numbers.
        strays: With "keep", a numeric column with a stray word comes back as text, and
            `attrs["problems"]` maps its name to the message that would have been raised.
        verbatim: Give the same rows and columns as text, as they were typed. Only empty cells are missing.

    Returns:
        The table. `attrs["notes"]` lists what was skipped or looks like a slip, `attrs["named"]`
        says whether the file names its columns, and `attrs["label"]` is the class column of a
        `.dat` or `.lrn` file. `attrs["hollow"]` has the places at which rows of bare separators were taken out.
    """
    path = Path(path)
    separator = _SEPARATOR_NAMES.get(separator, separator) if separator else None
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"the separator must be one character, tab or blank, not {separator!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be . or , and not {decimal!r}")
    if skip < 0:
        raise ValueError(f"skip must be at least 0, not {skip}")
    missing_words = {*MISSING_WORDS, *([missing] if isinstance(missing, str) else missing)}
    text = [text] if isinstance(text, str) else text

    with naming_file(path):
        suffix = path.suffix.lower()
        if suffix == ".npy":
            cells = _read_array(path)
        else:
            if suffix in (".xlsx", ".xlsm"):
                content, separator = _sheet_as_text(path, sheet), ","
            else:
                content = path.read_text(encoding=encoding)
            if suffix == ".lrn":
                cells = read_lrn(content)
            elif suffix in (".dat", ".cod") and is_som_pak(content):
                _, cells = read_som_pak(content)
            else:
                cells = read_delimited(
                    content,
                    separator=separator,
                    decimal=decimal,
                    header=header,
                    skip=skip,
                    missing_words=missing_words,
                    text=text,
                    verbatim=verbatim,
                )
        table = typed_table(cells, missing_words, decimal, text)
    if verbatim:
        for name in table.columns:
            table[name] = as_text(cells.frame[name], [""]).array[: len(table)]
        table.attrs["problems"] = {}
    problems = {name: f"{path}: {problem}" for name, problem in table.attrs["problems"].items()}
    table.attrs["problems"] = problems
    if problems and strays == "raise":
        raise ValueError(next(iter(problems.values())))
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
    missing_words: Collection[str] = MISSING_WORDS,
    decimal: str | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Make each column numbers or text. One that is neither stays text, with its problem noted."""
    if cells.frame.empty:
        raise ValueError("there are no rows of data")
    as_is = text_columns(text, list(cells.frame.columns))
    columns, problems, notes = {}, {}, list(cells.notes)
    for name in cells.frame.columns:
        column = cells.frame[name]
        if name in as_is or column.dtype.kind not in "iuf":
            column, numbers = as_text(column, missing_words), None
            if name not in as_is:
                try:
                    numbers = as_numbers(column, decimal or cells.decimal, told=bool(decimal))
                except ValueError as problem:
                    if name not in (cells.key, cells.label):
                        problems[name] = str(problem)
            if numbers is not None:
                column = numbers
            elif twins := near_twins(column):
                notes.append(f"column {name!r} has both {twins[0]!r} and {twins[1]!r}")
        if column.dtype.kind == "f" and ((column % 1 == 0) & (column.abs() < 2**53)).all():
            column = column.astype(np.int64)  # so that 12.0 and 12 are one label
        columns[name] = column

    table = pd.DataFrame(columns).reset_index(drop=True)
    if _ends_with_totals(table):
        notes.append(f"left out row {cells.frame.index[-1]}, which holds the totals")
        return typed_table(
            replace(cells, frame=cells.frame[:-1], notes=notes[-1:] + cells.notes), missing_words, decimal, text
        )
    if cells.key is not None and table[cells.key].is_unique and len(columns) > 1:
        table = table.set_index(cells.key)
        table.index.name = "id" if re.fullmatch(r"column \d+|Unnamed: 0", cells.key) else cells.key
    table.attrs = {"notes": notes, "problems": problems, "named": cells.named, "label": cells.label}
    table.attrs["hollow"] = cells.hollow
    return table


def _ends_with_totals(table: pd.DataFrame) -> bool:
    """Whether the last row is called a total and really is the sum of the others."""
    last = table.iloc[-1]
    if len(table) < 3 or not any(_TOTAL.match(cell) for cell in last if isinstance(cell, str)):
        return False
    numbers = table.select_dtypes("number").to_numpy(dtype=float)
    sums = np.nansum(numbers[:-1], axis=0)
    return bool((np.isclose(sums, numbers[-1], rtol=1e-3) & (sums != 0)).any())


def _read_array(path: Path) -> Cells:
    with path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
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


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    """A sheet as CSV, so that titles, headers and missing values are found as in any other table."""
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (BadZipFile, KeyError):
        raise ValueError("not an Excel workbook; if it is text, name it .csv") from None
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
    return sheets[names[0]].to_csv(index=False, header=False, lineterminator="\n") if names else ""


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = re.sub(r"\r\n?", "\n", cell)  # a bare carriage return would start a row, unquoted
    harmless = is_number(cell) or cell in ("+", "-")
    return f"'{cell}" if re.match(FORMULA, cell) and not harmless else cell
