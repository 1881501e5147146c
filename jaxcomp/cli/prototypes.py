"""What the commands for maps and gases share: choosing a model, sweeping it, and the tables of the best run."""

import argparse
import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxcomp import analysis
from jaxcomp.cli.columns import Chosen, choose_columns, with_ids
from jaxcomp.cli.flags import Models, builder, model_axes
from jaxcomp.cli.folder import Folder
from jaxcomp.cli.sweeping import swept
from jaxcomp.core.pytree import declared_types
from jaxcomp.data.names import listing
from jaxcomp.io.tables import write_table
from jaxcomp.runs.run import Run


class Reading(NamedTuple):
    """The best run with its table and each unit's cluster, and the folder for its figures if there is one."""

    best: Run
    chosen: Chosen
    clusters: np.ndarray
    folder: Folder | None


@contextlib.contextmanager
def sweep_prototypes(
    arguments: argparse.Namespace, models: Models, example: Callable[[], pd.DataFrame]
) -> Iterator[Reading]:
    """Sweep, print the best runs and write their tables; the body draws the command's own figures."""
    if arguments.clusters is not None and arguments.clusters < 1:
        raise ValueError(f"--clusters must be at least 1, got {arguments.clusters}")
    if arguments.impute and arguments.out is None:
        raise ValueError("--impute writes a file, so it needs --out")
    build, axes = _build_and_axes(arguments, models)
    label = [] if arguments.label is None else [arguments.label]
    allows_missing = all(model.allows_missing for model in models.values())
    chosen = choose_columns(arguments, example, label, allows_missing=allows_missing, optional_targets=True)
    if chosen.targets.shape[1] > 1:
        raise ValueError(f"--label takes one column, got {', '.join(chosen.targets)}")
    labels = chosen.targets.iloc[:, 0] if chosen.targets.shape[1] else None
    options: dict[str, Any] = {"labels": labels, "sample_weight": chosen.weights, "scale": not arguments.no_scale}
    notes = chosen.notes | {"clusters": arguments.clusters}
    tables = ["rows.csv", "units.csv", *["imputed.csv"] * arguments.impute]

    with swept(arguments, build, chosen.features, axes, tables=tables, notes=notes, **options) as (_, best, folder):
        clusters = analysis.clusters(best, arguments.clusters)
        sizes = np.bincount(clusters, analysis.hits(best)).astype(int)
        print(f"Rows in each cluster of the best run: {listing(sizes)}")
        if folder is not None:
            _write_tables(folder, best, chosen, clusters, arguments.impute)
        yield Reading(best, chosen, clusters, folder)


def _build_and_axes(arguments: argparse.Namespace, models: Models) -> tuple[Any, dict[str, list[Any]]]:
    given = model_axes(arguments, *models.values())
    fitting = [name for name, model in models.items() if declared_types(model).keys() >= given.keys()]
    names = list(dict.fromkeys(arguments.model or fitting[:1] or list(models)[:1]))
    axes = model_axes(arguments, *(models[name] for name in names))
    if len(names) == 1:
        return models[names[0]], axes

    return builder(models, "model"), {"model": names, **axes}


def _write_tables(folder: Folder, best: Run, chosen: Chosen, clusters: np.ndarray, impute: bool) -> None:
    rows = analysis.describe(best, chosen.features, clusters)
    given = chosen.targets.rename(columns=lambda name: f"given {name}" if name in rows else name)
    write_table(with_ids(rows.join(given), chosen.ids), folder.path("rows.csv"))
    write_table(analysis.describe_units(best, clusters), folder.path("units.csv"))
    if impute:
        write_table(with_ids(analysis.impute(best, chosen.features), chosen.ids), folder.path("imputed.csv"))
