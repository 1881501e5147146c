"""Reading saved runs and sweeps."""

import dataclasses
import importlib
import json
import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from jaxcomp import models
from jaxcomp.core.pytree import BUILT_IN
from jaxcomp.runs.archive import read_archive
from jaxcomp.runs.jobs import Progress
from jaxcomp.runs.results import Sweep
from jaxcomp.runs.run import Run

RESULTS_FILE = "run.npz"
"""The name of the saved sweep in a folder of results."""

RECORD_FILE = "command.json"


def load(path: str | os.PathLike, types: Iterable[Any] = ()) -> Any:
    """The `Run` or `Sweep` in a saved file, a checkpoint, or a folder written by the command line.

    Loading runs no code from the file and imports nothing that it names.

    Args:
        path: The file or folder.
        types: Your own models, states, schedules, optimizer factories and functions that the file uses.
    """
    content = read_results(Path(path, RESULTS_FILE) if os.path.isdir(path) else path, types)
    if os.path.isdir(path):
        content["runs"] = [with_clusters_of(path, run) for run in content["runs"]]
    if content["kind"] == "sweep":
        return Sweep(content["runs"])
    if not content["runs"]:
        raise ValueError(f"{path} is the checkpoint of an unfinished run; repeat the call to fit to finish it")
    return content["runs"][-1]


def with_clusters_of(folder: str | os.PathLike, run: Run) -> Run:
    """The run with the number of clusters that the folder's command asked for as its default."""
    record = Path(folder, RECORD_FILE)
    count = json.loads(record.read_bytes()).get("clusters") if record.exists() else None
    return (
        run if count is None else dataclasses.replace(run, details=run.details | {"cluster_count": np.array([count])})
    )


def known_names(types: Iterable[Any]) -> dict[str, Any]:
    for family in pkgutil.iter_modules(models.__path__, f"{models.__name__}."):
        importlib.import_module(family.name)  # Importing is what enters a class in BUILT_IN.
    return BUILT_IN | {own.__name__: own for own in (*types, Run, Progress)}


def read_results(path: str | os.PathLike, types: Iterable[Any]) -> dict[str, Any]:
    with open(path, "rb") as file:
        content = read_archive(file, known_names(types), str(path))
    runs = content.get("runs")
    if "kind" not in content or not isinstance(runs, list) or not all(isinstance(run, Run) for run in runs):
        raise ValueError(f"{path} holds no runs")
    return content
