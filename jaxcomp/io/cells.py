"""From the cells of a table to columns of numbers or of text."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

import pandas as pd

MISSING_WORDS = ("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")

# Spreadsheets run a cell that starts like this; an apostrophe in front keeps it text.
FORMULA = r"'*\s*[=+\-@]"

_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(mark: str) -> str:
    point, group = re.escape(mark), f"[{_OTHER_MARK[mark]} '\u00a0\u202f]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)"
    return f"[+\u2212-]?(?:{digits}(?:[eE][+-]?[0-9]+)?|[iI]nf)"


_NUMBER = {mark: re.compile(_number_pattern(mark)) for mark in _OTHER_MARK}
_ANY_NUMBER = re.compile("|".join(pattern.pattern for pattern in _NUMBER.values()))
_QUANTITY = re.compile(rf"[+\u2212-]?([$€£]?) ?(?:{_ANY_NUMBER.pattern}) ?([^\d\s]{{0,5}})")
_THOUSAND_OR_FRACTION = re.compile("[+\u2212-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return _ANY_NUMBER.fullmatch(cell) is not None


def are_codes(cells: Collection[str]) -> bool:
    """Whether these are distinct whole numbers of which some have zeros in front, as ids and postcodes do."""
    is_padded = all(map(str.isdecimal, cells)) and any(len(cell) > 2 and cell[0] == "0" for cell in cells)
    return is_padded and len(set(cells)) == len(cells)


def are_plain_integers(text: pd.Series) -> bool:
    """Whether labels or ids would look as they were typed if they were read as numbers. 12.0 counts as 12."""
    return all(re.fullmatch(r"(0|-?[1-9][0-9]{0,14})(\.0)?", cell) for cell in text.dropna().unique())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most cells prove, or None if none does: 1,234 proves nothing."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        marks = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]
        if len(marks) == 1:
            votes[marks[0]] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def as_text(cells: pd.Series, missing_words: Collection[str]) -> pd.Series:
    """Text without the blanks around it, each accent in one spelling, and missing values as NaN."""
    distinct = pd.Series(cells.dropna().unique())
    text = distinct.astype(str).str.strip().str.normalize("NFC")
    text = text.where(~text.isin(missing_words)).str.replace(f"^'({FORMULA})", r"\1", regex=True)
    return cells.map(pd.Series(text.array, index=distinct)).astype(text.dtype)


def as_numbers(text: pd.Series, told: str | None, separator: str | None) -> pd.Series | None:
    """A column as numbers, or None if it holds mainly words.

    Its decimal mark is the one that the user has `told`, or else the one that its own cells prove. The index holds the
    rows' places in the file, for messages.
    """
    filled = text.dropna()
    if filled.empty:
        return pd.Series(float("nan"), index=text.index, name=text.name)
    distinct = filled.unique()
    numbers = [cell for cell in distinct if is_number(cell)]
    if 2 * filled.isin(numbers).sum() < len(filled) and 2 * len(numbers) <= len(distinct):
        if _are_quantities(distinct):
            raise ValueError(
                f"{_place(filled, list(distinct))}: numbers with a unit; move the unit to the column's name, "
                f"or read the column as text with --text {text.name!r}"
            )
        return None

    mark = told or decimal_mark(numbers)
    point = mark or "."
    strays = [cell for cell in distinct if not _NUMBER[point].fullmatch(cell)]
    if strays:
        raise ValueError(
            f"{_place(filled, strays)} among numbers; correct it, read it as missing with "
            f"--missing {strays[0]!r}, read the column as text with --text {text.name!r}, "
            "or leave it out with --ignore"
        )
    if not told and (doubtful := _in_doubt(numbers, mark, separator)):
        raise ValueError(
            f"{_place(filled, doubtful)}, which may be a fraction or over a thousand; "
            "name the decimal mark with --decimal . or --decimal ,"
        )
    plain = str.maketrans(f"{point}\u2212", ".-", f"{_OTHER_MARK[point]} '\u00a0\u202f")
    return text.map({cell: float(cell.translate(plain)) for cell in numbers}).astype(float)


def near_twins(text: pd.Series) -> tuple[str, str] | None:
    """Two values that differ only in letter case, width or a final period: likely a slip."""
    distinct = pd.Series(text.dropna().unique(), dtype=object)
    keys = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    repeated = keys[keys.duplicated() & (keys.str.len() > 1)]
    if repeated.empty:
        return None
    first, second, *_ = distinct[keys == repeated.iloc[0]]
    return first, second


def _in_doubt(numbers: list[str], mark: str | None, separator: str | None) -> list[str]:
    """The cells like 1.234 or 1,234 that the rest of their column does not settle."""
    either = [cell for cell in numbers if _THOUSAND_OR_FRACTION.fullmatch(cell)]
    if mark is not None:
        is_mixed = any(mark in cell for cell in numbers) or (mark == separator == ",")
        return [cell for cell in either if mark not in cell and is_mixed]
    # No way of writing fractions gives both 950 and 1.200. Semicolons are a sign of decimal commas.
    like_thousands = any(cell[-1] == "0" for cell in either) and len(either) < len(numbers)
    points_are_decimal = separator in (",", None) or not (separator == ";" or like_thousands)
    return [cell for cell in either if "," in cell or not points_are_decimal]


def _are_quantities(cells: Collection[str]) -> bool:
    """Whether these are numbers that all carry one unit, as in $5, or as in 39.1 mm if too many for categories."""
    found = [_QUANTITY.fullmatch(cell) for cell in islice(cells, 100)]
    units = {match.groups() if match else None for match in found}
    unit = units.pop() if len(units) == 1 else None
    return unit is not None and (len(cells) > 10 or bool(unit[0]))


def _place(filled: pd.Series, cells: list[str]) -> str:
    found = filled[filled.isin(cells)]
    more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
    return f"row {found.index[0]}, column {filled.name!r} has {found.iloc[0]!r}{more}"
