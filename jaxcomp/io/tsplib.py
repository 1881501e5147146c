"""TSPLIB's files: symmetric problems (`.tsp`) and tours (`.tour`)."""

import dataclasses
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from jaxcomp.io.content import as_string, read_content
from jaxcomp.io.errors import naming_file
from jaxcomp.models.ring.cities import LARGEST_COORDINATE, Cities, as_tour
from jaxcomp.models.ring.metrics import TSPLIB
from jaxcomp.runs.archive import atomic_file

_KEYWORD = re.compile(r"([A-Za-z_]+)\s*:(.*)|([A-Za-z_]+_SECTION|EOF)\b(.*)", re.IGNORECASE)

# For each format, which triangle it lists row by row, and whether with the diagonal. In a symmetric matrix one
# triangle by columns is the other by rows.
_TRIANGLES = {
    f"{side}{diagonal}_{way}": ((side == "UPPER") == (way == "ROW"), bool(diagonal))
    for side in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for way in ("ROW", "COL")
}


@dataclasses.dataclass
class _Entry:
    """A keyword's line number and value, and the numbered lines of words below it."""

    line: int
    value: str
    rows: list[tuple[int, list[str]]] = dataclasses.field(default_factory=list)

    @property
    def word(self) -> str:
        return self.value.upper().split()[0] if self.value else ""

    def numbers(self) -> list[float]:
        return [_number(word, line) for line, words in self.rows for word in words]


def read_tsplib(path: str | PathLike[str]) -> Cities:
    """Read a symmetric TSPLIB problem. The file's city 1 becomes city 0.

    It may be of type EUC_2D, EUC_3D, CEIL_2D, ATT, GEO or EXPLICIT. A matrix without display coordinates can measure
    and polish tours, but the ring refuses it; a problem with fixed edges can only measure them.
    """
    path = Path(path)
    with naming_file(path):
        entries = _entries(path)
        if "TYPE" in entries and (kind := entries["TYPE"]).word != "TSP":
            raise ValueError(f"line {kind.line}: TYPE is {kind.value}; only TSP, the symmetric problem, is supported")
        metric = _required(entries, "EDGE_WEIGHT_TYPE")
        if metric.word not in TSPLIB:
            raise ValueError(
                f"line {metric.line}: EDGE_WEIGHT_TYPE {metric.value} is not supported; these are: {', '.join(TSPLIB)}"
            )
        if metric.word == "EXPLICIT":
            matrix = _matrix(entries)
            shown = next((name for name in ("DISPLAY_DATA_SECTION", "NODE_COORD_SECTION") if name in entries), None)
            coordinates = _coordinates(entries, shown, 2) if shown else None
        else:
            matrix, coordinates = None, _coordinates(entries, "NODE_COORD_SECTION", 3 if metric.word == "EUC_3D" else 2)
        fixed = _until_minus_one(entries["FIXED_EDGES_SECTION"]) if "FIXED_EDGES_SECTION" in entries else []
        edges = tuple((int(one) - 1, int(other) - 1) for one, other in zip(fixed[::2], fixed[1::2], strict=False))
        name = entries["NAME"].value.removesuffix(".tsp") if "NAME" in entries else ""
        return Cities(coordinates, metric.word, name=name or path.stem, matrix=matrix, fixed_edges=edges)


def read_tour(path: str | PathLike[str]) -> np.ndarray:
    """The first tour of a TSPLIB `.tour` file, counting cities from 0."""
    path = Path(path)
    with naming_file(path):
        entries = _entries(path)
        numbers = _until_minus_one(_required(entries, "TOUR_SECTION"))
        _match_dimension(entries, "TOUR_SECTION", len(numbers))
        return as_tour(numbers, len(numbers), base=0 if 0 in numbers and len(numbers) not in numbers else 1)


def write_tour(tour: Any, path: str | PathLike[str], *, name: str = "", comment: str = "") -> None:
    """Write a tour, whose cities count from 0, as a TSPLIB `.tour` file, in which they count from 1."""
    tour = as_tour(tour, len(tour))
    header = {"NAME": name or Path(path).name, "COMMENT": comment, "TYPE": "TOUR", "DIMENSION": str(len(tour))}
    lines = [f"{keyword} : {' '.join(value.split())}" for keyword, value in header.items() if value]
    with atomic_file(path) as file:
        file.write("\n".join([*lines, "TOUR_SECTION", *map(str, (tour + 1).tolist()), "-1", "EOF", ""]).encode())


def is_tsplib(path: str | PathLike[str]) -> bool:
    """Whether a file starts with one of TSPLIB's keywords."""
    with naming_file(Path(path)):
        start = read_content(Path(path))[:4096]
    return re.search(rb"(?im)^\W*((EDGE_WEIGHT_TYPE|DIMENSION)\s*:|\w+_SECTION\b)", start) is not None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Only names and comments can hold anything but ASCII, and old files spell those in Latin-1.
    lines = map(str.strip, as_string(read_content(path), "utf-8-sig", "replace").split("\n"))
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _entries(path: Path) -> dict[str, _Entry]:
    entries: dict[str, _Entry] = {}
    section = None
    for number, line in _lines(path):
        match = None if line[0].isdigit() else _KEYWORD.match(line)
        if match is None:
            if section is not None:
                section.rows.append((number, line.split()))
            continue
        keyword, value = (match[1] or match[3]).upper(), (match[2] or match[4] or "").strip()
        if keyword == "EOF":
            break
        if keyword in entries and keyword != "COMMENT":
            raise ValueError(f"line {number}: {keyword} was already given on line {entries[keyword].line}")
        entries[keyword] = _Entry(number, value)
        if keyword.endswith("_SECTION"):
            section = entries[keyword]
            section.rows += [(number, value.split())] if value else []
    return entries


def _required(entries: dict[str, _Entry], keyword: str) -> _Entry:
    if keyword not in entries:
        raise ValueError(f"there is no line {keyword}, which a TSPLIB file needs, as plain UTF-8 text")
    return entries[keyword]


def _number(word: str, line: int) -> float:
    try:
        number = float(word)
    except ValueError:
        number = np.nan
    if not abs(number) <= LARGEST_COORDINATE:
        raise ValueError(f"line {line}: {word[:40]!r} is not a number{'' if np.isnan(number) else ' of usable size'}")
    return number


def _until_minus_one(section: _Entry) -> list[float]:
    numbers = section.numbers()
    return numbers[: numbers.index(-1)] if -1 in numbers else numbers


def _dimension(entry: _Entry) -> int:
    if not entry.word.isdecimal() or int(entry.word) == 0:
        raise ValueError(f"line {entry.line}: DIMENSION must be a whole number above 0, not {entry.value!r}")
    return int(entry.word)


def _match_dimension(entries: dict[str, _Entry], section: str, count: int) -> None:
    if "DIMENSION" in entries and (dimension := _dimension(entries["DIMENSION"])) != count:
        line = entries["DIMENSION"].line
        raise ValueError(f"line {line}: DIMENSION is {dimension}, but {section} lists {count} cities")
    if count == 0:
        raise ValueError(f"line {entries[section].line}: {section} lists no cities")


def _coordinates(entries: dict[str, _Entry], section: str, width: int) -> np.ndarray:
    rows: dict[float, list[float]] = {}
    lines: dict[float, int] = {}
    for line, words in _required(entries, section).rows:
        city, *values = (_number(word, line) for word in words)
        if len(values) != width:
            raise ValueError(f"line {line}: expected a city's number and {width} coordinates, got {len(words)} values")
        if city in rows:
            raise ValueError(f"line {line}: city {words[0]} was already given on line {lines[city]}")
        rows[city], lines[city] = values, line
    _match_dimension(entries, section, len(rows))
    # A tour file names cities by these numbers, so they have to be the ones that it would use.
    first = 0 if 0 in rows else 1
    numbers = range(first, first + len(rows))
    for city, line in lines.items():
        if not city.is_integer() or int(city) not in numbers:
            raise ValueError(f"line {line}: cities must be numbered {first} to {numbers[-1]}, but this one is {city:g}")
    return np.array([rows[city] for city in numbers])


def _matrix(entries: dict[str, _Entry]) -> np.ndarray:
    count, form = _dimension(_required(entries, "DIMENSION")), _required(entries, "EDGE_WEIGHT_FORMAT")
    if form.word != "FULL_MATRIX" and form.word not in _TRIANGLES:
        raise ValueError(f"line {form.line}: EDGE_WEIGHT_FORMAT {form.value} is not a format of a matrix")
    upper, diagonal = _TRIANGLES.get(form.word, (None, True))
    expected = count**2 if upper is None else count * (count - 1) // 2 + count * diagonal
    values = _required(entries, "EDGE_WEIGHT_SECTION").numbers()
    if len(values) != expected:
        raise ValueError(
            f"line {entries['DIMENSION'].line}: DIMENSION {count} needs {expected} distances as {form.word}, "
            f"but EDGE_WEIGHT_SECTION has {len(values)}"
        )
    if upper is None:
        return np.reshape(values, (count, count))
    rows, columns = np.triu_indices(count, 1 - diagonal) if upper else np.tril_indices(count, diagonal - 1)
    matrix = np.zeros((count, count))
    matrix[rows, columns] = matrix[columns, rows] = values
    return matrix
