"""The points that `jaxcomp tsp` visits: from TSPLIB, from the user's own table, or generated."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxcomp.cli.columns import choose_features, named_columns, read_file, refuse_strays, row_names
from jaxcomp.data.names import GLOBE, SPACE, find_axes, listing
from jaxcomp.io.tsplib import is_tsplib, read_tsplib
from jaxcomp.models.ring.cities import Cities


class Points(NamedTuple):
    """Cities, what the user calls each, and for a table, its rows as they were typed."""

    cities: Cities
    names: pd.Series
    rows: pd.DataFrame | None = None

    def find(self, typed: str) -> int:
        """The city of that name; or else the only row with a cell of that text; or else that row, counting from 1."""
        wanted = typed.strip().casefold()
        by_number = wanted.isdecimal()
        others = [] if self.rows is None or by_number else [self.rows[name] for name in self.rows]
        for column in [self.names, *others]:
            found = np.flatnonzero(column.astype(str).str.casefold() == wanted)
            if len(found) > 1:
                raise ValueError(f"--first {typed} could be any of the rows {listing(found + 1)}; give one's number")
            if len(found):
                return int(found[0])
        if by_number and self.names.dtype.kind != "i" and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise ValueError(f"--first {typed} is none of the cities: {listing(self.names)}")


def read_points(arguments: argparse.Namespace) -> Points:
    """The command's cities. It says what it took them from."""
    if arguments.file is not None and not is_tsplib(arguments.file):
        return _from_table(arguments)
    if arguments.columns or arguments.ignore or arguments.id or arguments.distance:
        raise ValueError("--columns, --ignore, --id and --distance apply only to a table of points")
    cities = _example() if arguments.file is None else read_tsplib(arguments.file)
    print(f"Using {len(cities):,} cities of {arguments.file or 'a generated example'}, metric {cities.metric}")
    return Points(cities, pd.Series(np.arange(len(cities)) + 1))


def _example() -> Cities:
    rng = np.random.default_rng(0)
    towns = rng.normal(rng.uniform(10, 90, (6, 2)), 4, (25, 6, 2)).reshape(-1, 2)
    return Cities(np.vstack([towns, rng.uniform(0, 100, (100, 2))]), name="example")


def _from_table(arguments: argparse.Namespace) -> Points:
    table = read_file(arguments)
    columns, on_globe = _coordinate_columns(arguments, table)
    refuse_strays(table, columns)
    for name in columns:
        if table[name].dtype.kind not in "iuf":
            raise ValueError(f"column {name!r} holds text such as {table[name].dropna().iloc[0]!r}, not numbers")
    # Any text that is not a coordinate may name the rows.
    reasons = {name: "names" for name in table if table[name].dtype.kind not in "iuf"}
    reasons |= {name: why for name, why in _unfit(arguments, table).items() if why == "row numbers"}
    names = row_names(table, arguments.id, {name: why for name, why in reasons.items() if name not in columns})

    filled = table.notna().any(axis=1).to_numpy()
    coordinates = table[columns].to_numpy(float)
    usable = np.abs(coordinates) <= ((90, 360) if on_globe else np.finfo(float).max)
    if (faults := np.argwhere(~usable & filled[:, None])).size:
        row, axis = faults[0]
        value = coordinates[row, axis]
        fault = "is missing" if np.isnan(value) else f"is {value:g}, which is out of range"
        raise ValueError(f"{arguments.file}: at point {row + 1} ({names.iloc[row]}), {columns[axis]!r} {fault}")
    cities = Cities(coordinates[filled], "great_circle" if on_globe else "euclidean", name=Path(arguments.file).stem)
    how = "latitude and longitude, in great-circle kilometers" if on_globe else "coordinates, in straight lines"
    print(f"Using {len(cities):,} rows of {arguments.file}, with {listing(columns)} as {how}")

    rows = read_file(arguments, verbatim=True)
    rows = rows.reset_index(drop=rows.index.name is None, allow_duplicates=True)
    return Points(cities, names[filled], rows[filled])


def _coordinate_columns(arguments: argparse.Namespace, table: pd.DataFrame) -> tuple[list[str], bool]:
    """Two or three columns, and whether they are latitude and longitude, in that order."""
    columns = named_columns(arguments.columns, table)
    if not columns:
        left_out = named_columns([*arguments.ignore, *filter(None, [arguments.id])], table)
        offered = [name for name in table.columns if name not in left_out]
        columns = find_axes(offered, GLOBE) or find_axes(offered, SPACE) or _unnamed(arguments, table)
    if len(columns) not in (2, 3):
        raise ValueError(f"a point has 2 or 3 coordinates, but --columns names {len(columns)}")
    globe = find_axes(columns, GLOBE)
    if arguments.distance == "euclidean" or not (globe or arguments.distance):
        return columns, False
    if len(columns) == 3:
        raise ValueError("great circles take a latitude and a longitude, and no third column")
    return globe or find_axes(columns, SPACE)[::-1] or columns, True


def _unnamed(arguments: argparse.Namespace, table: pd.DataFrame) -> list[str]:
    """The numeric columns, where they can only be the coordinates."""
    unfit, problems = _unfit(arguments, table), table.attrs["problems"]
    numeric = [name for name in table if table[name].dtype.kind in "iuf" or name in problems]
    columns = [name for name in numeric if unfit.get(name) in (None, "row numbers")]
    if len(columns) > 2 or table.attrs["named"]:  # Of two bare columns, one that counts up is still an x.
        columns = [name for name in columns if name not in unfit]
    # With a header, a third number is as likely a demand as a height; without, whole numbers first may be ids.
    in_space = not table.attrs["named"] and len(columns) == 3 and not _like_ids(table[columns[0]])
    if len(columns) == 2 or in_space:
        return columns
    raise ValueError(
        f"{arguments.file}: cannot tell the coordinates among {listing(table.columns)}; "
        "name them x and y, or latitude and longitude, or choose them with --columns"
    )


def _unfit(arguments: argparse.Namespace, table: pd.DataFrame) -> dict[str, str]:
    return choose_features(argparse.Namespace(**vars(arguments) | {"columns": []}), table, ())[1]


def _like_ids(column: pd.Series) -> bool:
    return column.dtype.kind == "i" and column.is_unique
