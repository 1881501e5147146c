"""`jaxcomp predict DIR FILE`: what the best saved run says about each row of a table, as CSV."""

import argparse
import re
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxcomp.analysis import describe
from jaxcomp.cli.columns import (
    named_columns,
    read_file,
    refuse_strays,
    row_names,
    usable_rows,
    why_unfit,
    with_ids,
)
from jaxcomp.cli.folder import Folder, chosen_run
from jaxcomp.core.model import Model
from jaxcomp.data.encoding import Encoding, Scaling
from jaxcomp.data.names import listing, match_column, match_columns
from jaxcomp.io.cells import MISSING_WORDS
from jaxcomp.io.codebooks import read_cod
from jaxcomp.io.tables import write_table
from jaxcomp.models.maps.prototypes import PrototypeModel
from jaxcomp.runs.run import Run


def run(arguments: argparse.Namespace) -> None:
    path = Path(arguments.folder)
    best = (
        read_cod(path)
        if path.is_file() and not zipfile.is_zipfile(path) and path.suffix != ".npz"
        else chosen_run(path)
    )
    record = Folder(path).record if path.is_dir() else {}
    if not isinstance(best.encoding, Encoding):
        raise ValueError(f"{type(best.model).__name__} makes no predictions for the rows of a table")
    scaling, trained = best.encoding.x, record.get("columns", {})

    table = read_file(arguments)
    sources = _source_columns(arguments, table, scaling, trained.get("table", []))
    names = dict(zip(sources, scaling.columns or sources, strict=True))
    id_name = arguments.id or (trained.get("id") and match_column(trained["id"], table.columns))
    text = [source for source, name in names.items() if name in dict(scaling.categories)]
    text += [id_name] if id_name and id_name not in sources and not arguments.id else []
    if any(table[name].dtype.kind in "iuf" or table[name].hasnans or name in table.attrs["problems"] for name in text):
        table = read_file(arguments, text)  # Categories and ids are matched as they were typed: 01 is not 1.
    refuse_strays(table, sources)
    ids = row_names(table, id_name, {})
    features = table[sources].rename(columns=names).reset_index(drop=True)
    for name, categories in scaling.categories:  # NA is a missing value, unless training had it as a category.
        features[name] = features[name].mask(features[name].isin(set(MISSING_WORDS) - set(categories)))

    usable = usable_rows(features, ids, allows_missing=scaling.gaps, fate="left blank")
    if not usable.any():
        raise ValueError(f"{arguments.file} has no row with the values that the model needs")
    if isinstance(best.model, PrototypeModel):
        answers = describe(best, features[usable], arguments.clusters)
    else:
        answers = _predictions(best, features[usable], record)
    # Empty rows of a spreadsheet keep their places, so that the answers can be pasted beside it.
    output = with_ids(answers, ids.astype(object))
    output = output.reindex(np.insert(output.index, table.attrs["hollow"], -1))
    if not id_name and table.index.name is None:
        output.isetitem(0, np.arange(len(output)) + 1)
    write_table(output, sys.stdout)


def _source_columns(
    arguments: argparse.Namespace, table: pd.DataFrame, scaling: Scaling, trained_on: list[str]
) -> list[str]:
    """The table's column for each of the model's: by name where both have names, and otherwise by place."""
    wanted = scaling.columns or [f"column {place + 1}" for place in range(len(scaling.offset))]
    unused = named_columns(
        [*arguments.ignore, *filter(None, [arguments.id, *map(table.attrs.get, ("label", "weight"))])], table
    )
    offered = named_columns(arguments.columns, table) or [name for name in table.columns if name not in unused]
    if table.attrs["named"] and not all(re.fullmatch(r"column[ _]\d+", name) for name in wanted):
        try:
            return match_columns(wanted, offered)
        except ValueError as error:
            if not arguments.columns:
                raise ValueError(f"{arguments.file}: {error}. Other names need --columns, in training order") from None

    layouts = [offered]
    if not arguments.columns:
        if len(offered) > len(wanted) and why_unfit(table, offered[0]) == "row numbers":
            layouts.append(offered[1:])
        for columns in [*layouts, list(table.columns)]:
            if len(columns) == len(trained_on):  # Laid out like the training table, with its label too.
                layouts.append([columns[trained_on.index(name)] for name in wanted])
    sources = next((names for names in layouts if len(names) == len(wanted) and set(names) <= set(offered)), None)
    if sources is None:
        raise ValueError(
            f"{arguments.file} has {len(offered)} columns to use and the model needs {len(wanted)}; "
            "choose them in training order with --columns, or leave some out with --ignore"
        )
    if pairs := [
        f"{ours} as {name}" for ours, name in zip(sources, wanted, strict=True) if not match_column(name, [ours])
    ]:
        warnings.warn(f"took {listing(pairs)}", stacklevel=2)
    return sources


def _predictions(best: Run, features: pd.DataFrame, record: dict[str, Any]) -> pd.DataFrame:
    """A column for each target; for a classifier, the class and its probability."""
    answers = np.reshape(best.predict(features), (len(features), -1))
    names = record.get("targets") or getattr(best.encoding.y, "columns", None) or []
    if len(names) != answers.shape[1]:
        names = ["prediction"] if answers.shape[1] == 1 else [f"prediction {n + 1}" for n in range(answers.shape[1])]
    table = pd.DataFrame(answers, features.index, list(names))
    if best.encoding.classes is not None and type(best.model).probabilities is not Model.probabilities:
        table["probability"] = best.probabilities(features).max(axis=1)
    return table
