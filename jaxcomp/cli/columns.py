"""A command's table, and the choice of its features, targets and ids."""

import argparse
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxcomp.data.columns import MOST_CATEGORIES
from jaxcomp.data.names import find_column, listing, match_column, words_of
from jaxcomp.io.cells import are_plain_integers
from jaxcomp.io.tables import read_table

_ID_NAMES = ("id", "index", "row", "no", "nr", "key")


class Chosen(NamedTuple):
    """The usable rows of a table. Each frame's index is the row's place among all the rows, from 0.

    Attributes:
        features: Numbers, and text as categories.
        targets: The columns named as labels or targets; it may have none.
        ids: The name of every row of the table, those left out included.
        weights: The file's own sample weights, or None.
        notes: What `predict` needs to know about the table. Pass it to `swept`.
    """

    features: pd.DataFrame
    targets: pd.DataFrame
    ids: pd.Series
    weights: pd.Series | None
    notes: dict[str, Any]


def read_file(arguments: argparse.Namespace, text: Collection[str] = (), *, verbatim: bool = False) -> pd.DataFrame:
    """The command's table. A stray word matters only in a column that is used: see `refuse_strays`."""
    return read_table(
        arguments.file,
        separator=arguments.separator,
        decimal=arguments.decimal,
        header=None if arguments.header is None else arguments.header == "yes",
        skip=arguments.skip,
        sheet=arguments.sheet,
        encoding=arguments.encoding,
        missing=arguments.missing,
        text=[*arguments.text, *filter(None, [arguments.id]), *text],
        strays="keep",
        verbatim=verbatim,
    )


def choose_columns(
    arguments: argparse.Namespace,
    example: Callable[[], pd.DataFrame],
    targets: Sequence[str] = (),
    *,
    allows_missing: bool = False,
    optional_targets: bool = False,
    are_labels: Callable[[pd.DataFrame], bool] = lambda targets: True,
) -> Chosen:
    """Read the command's table, choose its columns and rows, and say what was used and what was left out.

    Args:
        arguments: With `file` and the flags of a table.
        example: Makes the table when there is no file. Its `attrs["label"]` may name the default target.
        targets: The label or target columns, as the user typed them. By default, the file's own class column.
        allows_missing: Whether the model takes rows with some features missing.
        optional_targets: Whether it takes rows without a target.
        are_labels: Whether these targets are classes, which are kept as they were typed.
    """
    table = example() if arguments.file is None else read_file(arguments)
    named_targets = named_columns(targets or filter(None, [table.attrs.get("label")]), table)
    features, left_out = choose_features(arguments, table, named_targets)
    refuse_strays(table, [*features, *named_targets])
    numeric = [name for name in named_targets if table[name].dtype.kind in "iuf"]
    if numeric and arguments.file is not None and are_labels(table[named_targets].dropna()):
        table = _with_labels_as_typed(arguments, table, numeric)
    ids = row_names(table, arguments.id, left_out)
    notes = {"id": ids.name if ids.name in table else None, "table": list(table.columns)}
    table = table.reset_index(drop=True)

    text = [name for name in features if table[name].dtype.kind not in "biuf"]
    used = (f"{name} ({table[name].nunique()} categories)" if name in text else name for name in features)
    source = "a generated example" if arguments.file is None else arguments.file
    print(f"Using {_counted(len(features), 'column')} of {source}, {_counted(len(table), 'row')}: {listing(used)}")
    reasons = dict.fromkeys(named_targets, "label" if optional_targets else "target") | left_out
    if reasons:
        print(f"Left out: {listing(f'{name} ({reason})' for name, reason in reasons.items())}")

    usable = usable_rows(table[features], ids, allows_missing=allows_missing, fate="left out")
    if named_targets and not optional_targets:
        usable &= usable_rows(table[named_targets], ids, allows_missing=False, fate="left out", among=usable)
    if 2 * usable.sum() < len(table):
        sparsest = table[[*features, *named_targets]].count().idxmin()
        raise ValueError(
            f"only {usable.sum():,} of {len(table):,} rows are usable; column {sparsest!r} has the most "
            "missing values, so fill it or leave it out with --ignore"
        )
    rows = table[usable]
    for name in named_targets:  # With NaN among them, the class 1 had become 1.0.
        if table[name].hasnans and rows[name].dtype.kind == "f" and (rows[name].dropna() % 1 == 0).all():
            rows = rows.assign(**{name: rows[name].convert_dtypes().astype(object).infer_objects()})
    inputs = rows[features].astype(dict.fromkeys(text, "category"))
    return Chosen(inputs, rows[named_targets], ids, rows.get(table.attrs.get("weight")), {"columns": notes})


def _with_labels_as_typed(arguments: argparse.Namespace, table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """As numbers, the labels 1.1 and 1.10 would be one, and 01 would come out as 1."""
    typed = read_file(arguments, names)
    labels = {name: typed[name].reindex(table.index).where(table[name].notna()) for name in names}
    return table.assign(**{name: text for name, text in labels.items() if not are_plain_integers(text)})


def choose_features(
    arguments: argparse.Namespace, table: pd.DataFrame, targets: Collection[str]
) -> tuple[list[str], dict[str, str]]:
    """The features, and the reason for each other column that is no target."""
    wanted = named_columns(arguments.columns, table)
    reasons = dict.fromkeys(named_columns(arguments.ignore, table), "ignored")
    reasons |= dict.fromkeys(named_columns(filter(None, [arguments.id]), table), "id")
    reasons |= dict.fromkeys(filter(None, [table.attrs.get("weight")]), "sample weight")
    for name in wanted:
        if name in targets or reasons.get(name) == "id":
            raise ValueError(f"column {name!r} cannot be both a feature and the {reasons.get(name, 'label or target')}")
    others = [name for name in table.columns if name not in reasons and name not in targets]
    if wanted:
        reasons |= {name: "not in --columns" for name in others if name not in wanted}
    else:
        unfit = {name: reason for name in others if (reason := why_unfit(table, name))}
        if len(unfit) == len(others):  # Then a counter is the only thing to learn from: an x axis, say.
            unfit = {name: reason for name, reason in unfit.items() if table[name].dtype.kind != "i"}
        reasons |= unfit
    features = [name for name in wanted or others if name not in reasons]
    if not features:
        raise ValueError(f"no column is left as a feature: {listing(f'{n} ({why})' for n, why in reasons.items())}")
    return features, {name: reason for name, reason in reasons.items() if name not in targets}


def named_columns(typed: Iterable[str], table: pd.DataFrame) -> list[str]:
    """The columns that were typed, one an argument or with commas between. The index is no column."""
    names: list[str] = []
    for text in typed:
        for part in [text] if match_column(text, table.columns) else text.split(","):
            if match_column(part, table.columns) or not match_column(part, filter(None, [table.index.name])):
                names.append(find_column(part, table.columns))
    return list(dict.fromkeys(names))


def refuse_strays(table: pd.DataFrame, used: Iterable[str]) -> None:
    """Stop at a word or an infinity among the numbers of a used column, and pass on what the reader noticed."""
    for name in used:
        if fault := table.attrs.get("problems", {}).get(name) or table.attrs.get("infinities", {}).get(name):
            raise ValueError(fault)
    for note in table.attrs.get("notes", ()):
        warnings.warn(note, stacklevel=2)


def row_names(table: pd.DataFrame, typed: str | None, left_out: dict[str, str]) -> pd.Series:
    """The `--id` column, or else the file's index, or a column that looks like ids, or the rows' numbers from 1."""
    chosen = named_columns(filter(None, [typed]), table)
    if not chosen and table.index.name is not None:
        return table.index.to_series(index=range(len(table)))
    chosen += [name for name, why in left_out.items() if why in ("row numbers", "names") and table[name].is_unique]
    return table[chosen[0]].reset_index(drop=True) if chosen else pd.Series(np.arange(len(table)) + 1, name="id")


def usable_rows(
    values: pd.DataFrame, ids: pd.Series, *, allows_missing: bool, fate: str, among: np.ndarray | bool = True
) -> np.ndarray:
    """Which rows a model can take. The others are reported by their ids, with what becomes of them."""
    missing = values.isna().to_numpy()
    empty = missing.all(axis=1)
    partial = missing.any(axis=1) & ~empty & (not allows_missing)
    for rows, fault in ((empty & among, "empty"), (partial & among, "incomplete")):
        if count := rows.sum():
            where = listing(values.columns[missing[rows].any(axis=0)])
            message = f"{fate}: {_counted(count, f'{fault} row')}, {ids.name} {listing(ids[rows])}"
            warnings.warn(f"{message} (no {where})", stacklevel=2)
    return ~empty & ~partial


def with_ids(answers: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """A row for every row of the table, under its id: the answers, or NaN where it was left out."""
    whole = answers.astype({name: "Int64" for name in answers if answers[name].dtype.kind in "iu"}).reindex(ids.index)
    whole.insert(0, "id" if ids.name in answers else str(ids.name), ids, allow_duplicates=True)
    return whole


def why_unfit(table: pd.DataFrame, name: str) -> str | None:
    """Why a column cannot help as a feature, or None if it can."""
    column = table[name]
    filled, distinct = column.count(), column.nunique()
    if filled == 0:
        return "empty"
    if name in table.attrs.get("problems", ()) and not match_column(name, _ID_NAMES):
        return None  # It is meant as numbers, so its stray word must be reported.
    if column.dtype.kind not in "biuf":
        return "one value" if distinct == 1 else "names" if distinct > min(filled / 2, MOST_CATEGORIES) else None
    if column.dtype.kind == "i" and distinct == len(table) > 2:
        counts = name == table.columns[0] and column.iloc[0] in (0, 1) and (np.diff(column) == 1).all()
        if counts or match_column(name, _ID_NAMES) or "id" in words_of(name):
            return "row numbers"
    return None


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
