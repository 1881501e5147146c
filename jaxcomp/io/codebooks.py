"""SOM_PAK's `.cod` files, which hold a trained map."""

import dataclasses
import re
from os import PathLike
from pathlib import Path

import numpy as np

from jaxcomp.analysis.labels import has_labels, unit_labels
from jaxcomp.analysis.maps import lattice_of
from jaxcomp.data.encoding import Encoding, distinct_labels
from jaxcomp.data.measuring import fit_scaling
from jaxcomp.io.content import as_string, read_content
from jaxcomp.io.errors import naming_file
from jaxcomp.io.som_pak import read_som_pak
from jaxcomp.io.tables import typed_table
from jaxcomp.models.maps import SOM
from jaxcomp.models.maps.prototypes import PrototypeState
from jaxcomp.runs.archive import atomic_file
from jaxcomp.runs.run import Run

_LATTICES = {"rect": "rect", "hexa": "hex"}
_FIRST_LINE = re.compile(r"\d+ (rect|hexa) (\d+) (\d+) (bubble|gaussian)")


def read_cod(path: str | PathLike[str], *, encoding: str = "utf-8-sig") -> Run:
    """A SOM_PAK map as a `Run` that predicts, classifies by its units' labels, and can be drawn.

    It has no metrics or hits, since the file has no rows. `fit(run.model, x)` measures them, or trains on from these
    weights if the model is given `steps`.
    """
    path = Path(path)
    with naming_file(path):
        content = as_string(read_content(path), encoding)
        head, cells = read_som_pak(content)
        described = _FIRST_LINE.fullmatch(" ".join(head).lower())
        if described is None:
            raise ValueError(f"the first line must be like '3 hexa 12 8 gaussian', not {' '.join(head)!r}")
        kind, columns, rows, neighborhood = described.groups()
        table = typed_table(cells)
        for problem in table.attrs["problems"].values():
            raise ValueError(problem)
        if len(table) != int(rows) * int(columns):
            raise ValueError(f"a map of {columns} by {rows} has {int(rows) * int(columns)} units, not {len(table)}")
        labels = None if cells.label is None else table.pop(cells.label)
        weights = table.to_numpy(float)
        model = SOM(
            (int(rows), int(columns)), lattice=_LATTICES[kind], neighborhood=neighborhood, start=weights, steps=0
        )
        scaling = fit_scaling(table if cells.named else weights, center=True, scale=False, missing=True)
        if scaled := re.search(r"(?m)^# scale (.*)", content):
            scale = np.array(scaled.group(1).split(), float)
            if scale.shape != scaling.scale.shape or not (np.isfinite(scale) & (scale > 0)).all():
                raise ValueError("the '# scale' line must have a number above 0 for each feature")
            scaling = dataclasses.replace(scaling, scale=scale)

    classes, details = None, {}
    if labels is not None:
        classes, codes = distinct_labels(labels)
        details["class_hits"] = np.equal.outer(codes, np.arange(len(classes))).astype(int)
    state = PrototypeState(scaling.encode(weights))
    internal = dataclasses.replace(model, start=state.weights)
    return Run(model, {"seed": 0}, "finished", 0, {}, details, Encoding(scaling, None, classes), internal, state)


def fits_cod(run: Run) -> bool:
    lattice = lattice_of(run)
    return len(lattice.shape) <= 2 and not any(lattice.wrap) and run.model.distance == "euclidean"


def write_cod(run: Run, path: str | PathLike[str]) -> None:
    """Write a map's weights, in the caller's units, with its features' names and its units' labels.

    The format has no scaling, so that goes in a comment which only `read_cod` applies. It cannot hold a wrapped
    lattice, more than two axes or a distance other than the Euclidean, and these are refused.
    """
    lattice, scaling = lattice_of(run), run.encoding.x
    if not fits_cod(run):
        raise ValueError("a .cod file holds only maps with one or two axes, no wrap and the Euclidean distance")
    rows, columns = (1, *lattice.shape)[-2:]
    kind = "hexa" if lattice.kind == "hex" else "rect"
    neighborhood = "bubble" if getattr(run.model, "neighborhood", None) == "bubble" else "gaussian"
    lines = [f"{len(scaling.offset)} {kind} {columns} {rows} {neighborhood}"]
    if scaling.columns is not None:
        lines.append(" ".join(["#n", *("_".join(name.split()) or "_" for name in scaling.features)]))
    if (scaling.scale != 1).any():
        lines.append(" ".join(["# scale", *map(repr, scaling.scale.tolist())]))
    labels = unit_labels(run) if has_labels(run) else [None] * lattice.units
    for weights, label in zip(run.state.weights.tolist(), labels, strict=True):
        lines.append(" ".join([*map(repr, weights), *([] if label is None else str(label).split())]))
    with atomic_file(path) as file:
        file.write("\n".join([*lines, ""]).encode())
