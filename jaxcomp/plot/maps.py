"""Figures on the lattice: a color, a size or a word for each unit."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection, QuadMesh
from matplotlib.colors import ListedColormap, to_rgba

from jaxcomp import analysis
from jaxcomp.analysis.clustering import as_clusters
from jaxcomp.analysis.labels import class_votes
from jaxcomp.core.lattice import Lattice
from jaxcomp.data.names import match_columns
from jaxcomp.plot.axes import literal
from jaxcomp.plot.cells import (
    EMPTY_COLOR,
    cell_points,
    centers,
    corners,
    draw_cells,
    lattice_axes,
    page_size,
    panels,
    write_in_cells,
)
from jaxcomp.plot.legends import legend, legend_room, palette
from jaxcomp.runs.run import Run

_MOST_PLANES = 24


def unit_values(run: Run, values: Any, title: str = "", *, cmap: Any = "viridis", ax: Axes | None = None) -> Axes:
    """Each unit colored by a number of your own, such as `analysis.unit_means` gives. NaN is gray."""
    lattice = analysis.lattice_of(run)
    values = np.ravel(values).astype(float)
    if len(values) != lattice.units:
        raise ValueError(f"the map has {lattice.units} units, but there are {len(values)} values")
    ax = lattice_axes(lattice, ax, title, (1.1, 0))
    cells = draw_cells(ax, lattice, array=values, cmap=colormaps.get_cmap(cmap).with_extremes(bad=EMPTY_COLOR))
    # An inset follows the map's own height, whatever its shape.
    bar = ax.figure.colorbar(cells, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.ax.tick_params(labelsize="small")
    return ax


def u_matrix(run: Run, neighbors: int = 4, *, ax: Axes | None = None) -> Axes:
    """Each unit's mean distance to its neighbors. Clusters are light valleys between dark ridges."""
    shades = ListedColormap(colormaps["bone_r"](np.linspace(0.08, 0.95, 256)))  # White would be a hole in the map.
    return unit_values(run, analysis.u_matrix(run, neighbors), "U-matrix", cmap=shades, ax=ax)


def component_plane(run: Run, feature: int | str, *, ax: Axes | None = None) -> Axes:
    """One feature's weights, in the caller's units. Name the feature, or give its index."""
    analysis.lattice_of(run)
    index = feature_index(run, feature)
    return unit_values(run, run.state.weights[:, index], run.encoding.x.features[index], ax=ax)


def component_planes(run: Run, features: Sequence[int | str] | None = None, *, ax: Any = None) -> np.ndarray:
    """A plane for each feature, on an array of axes. By default, the 24 that vary most over the map."""
    lattice, names = analysis.lattice_of(run), run.encoding.x.features
    if features is None:
        features = sorted(np.argsort(-run.internal_state.weights.std(axis=0), kind="stable")[:_MOST_PLANES])
    indices = [feature_index(run, feature) for feature in features]
    axes: Any = panels(len(indices), page_size(lattice, 2.1), (0.15, 0.12, 0.75, 0.5)) if ax is None and indices else ax
    if not 0 < len(indices) <= np.size(axes):
        raise ValueError(f"there must be at least one feature, and axes for each; got {len(indices)} features")
    for index, one in zip(indices, np.ravel(axes), strict=False):
        one.set_axis_off()
        lattice_axes(lattice, one, textwrap.fill(names[index], 30, max_lines=2)).title.set_fontsize("medium")
        _draw_range(one, draw_cells(one, lattice, array=run.state.weights[:, index], edgecolors="face"))
    return np.asarray(axes)


def hits(run: Run, x: Any = None, *, ax: Axes | None = None) -> Axes:
    """How many rows each unit wins, as the area of a mark: of the training rows, or of `x`."""
    lattice, counts = analysis.lattice_of(run), analysis.hits(run, x)
    ax = lattice_axes(lattice, ax, f"Hits (at most {counts.max():,.6g})")
    draw_cells(ax, lattice, facecolors=EMPTY_COLOR)
    draw_cells(ax, lattice, np.sqrt(counts / (counts.max() or 1)), facecolors="#6fb1e0", linewidths=0)
    write_in_cells(ax, lattice, [f"{count:.6g}" if count else "" for count in counts.round(1)])
    return ax


def labels(run: Run, *, ax: Axes | None = None) -> Axes:
    """Each unit in the color of its commonest class, with the name where that fits. Gray units won no labelled row."""
    lattice, votes = analysis.lattice_of(run), class_votes(run)
    ax, colors, classes = (
        lattice_axes(lattice, ax, "Labels", legend_room(run.encoding.classes)),
        palette(votes.shape[1]),
        run.encoding.classes,
    )
    labelled, codes = votes.any(axis=1), votes.argmax(axis=1)
    draw_cells(ax, lattice, facecolors=np.where(labelled[:, None], colors[codes], to_rgba(EMPTY_COLOR)))
    written = write_in_cells(
        ax, lattice, np.where(labelled, np.array([literal(c) for c in classes.tolist()])[codes], "")
    )
    if not written or len(classes) <= 10:
        legend(ax, classes, colors)
    return ax


def class_shares(run: Run, *, ax: Axes | None = None) -> Axes:
    """A pie for each unit: the shares of the classes among its rows. Its area grows with their number."""
    lattice, votes, shares = analysis.lattice_of(run), class_votes(run), analysis.class_shares(run)
    ax, colors = lattice_axes(lattice, ax, "Class shares", legend_room(run.encoding.classes)), palette(votes.shape[1])
    draw_cells(ax, lattice, facecolors=EMPTY_COLOR)
    units, codes = np.nonzero(shares)
    turns = shares.cumsum(axis=1)[units, codes, None] - shares[units, codes, None] * np.linspace(0, 1, 25)
    radii = 0.47 * np.sqrt(0.2 + 0.8 * votes.sum(axis=1) / votes.sum(axis=1).max())[units, None, None]
    arcs = radii * np.stack([np.sin(2 * np.pi * turns), -np.cos(2 * np.pi * turns)], axis=2)
    wedges = centers(lattice)[units, None] + np.pad(arcs, ((0, 0), (1, 0), (0, 0)))
    ax.add_collection(PolyCollection(wedges, facecolors=colors[codes], linewidths=0), autolim=False)
    legend(ax, run.encoding.classes, colors)
    return ax


def clusters(run: Run, clusters: Any = None, *, ax: Axes | None = None) -> Axes:
    """The clusters of units, with their borders. `clusters` is their number, or each unit's cluster."""
    lattice = analysis.lattice_of(run)
    names, codes = np.unique(as_clusters(run, clusters), return_inverse=True)
    ax, colors = lattice_axes(lattice, ax, "Clusters", legend_room(names)), palette(len(names))
    draw_cells(ax, lattice, facecolors=colors[codes])
    width = min(cell_points(ax) / 6, 1.8)
    ax.add_collection(LineCollection(_borders(lattice, codes), colors="0.15", linewidths=width, capstyle="round"))
    legend(ax, names, colors)
    return ax


def feature_index(run: Run, feature: int | str) -> int:
    names = run.encoding.x.features
    if isinstance(feature, str):
        return names.index(match_columns([feature], names)[0])
    if not -len(names) <= feature < len(names):
        raise ValueError(f"there is no feature {feature}; the model has {len(names)}")
    return feature


def _draw_range(ax: Axes, cells: PolyCollection) -> None:
    """A strip of the colors with its two ends named. A colorbar for each plane would triple the time."""
    steps = np.linspace(0, 1, 33)
    strip = QuadMesh(np.stack(np.meshgrid([1.03, 1.07], steps), axis=2), antialiased=False)
    strip.set(array=steps[:-1], cmap=cells.get_cmap(), transform=ax.transAxes, clip_on=False)
    ax.add_collection(strip, autolim=False)
    cells.autoscale_None()
    low, high = cells.get_clim()
    digits = 3 + (math.ceil(math.log10(max(-low, high) / (high - low))) if high > low else 0)
    for value, y, side in ((low, 0, "bottom"), (high, 1, "top")):
        ax.text(1.09, y, f"{value:.{digits}g}", size="small", va=side, transform=ax.transAxes)


def _borders(lattice: Lattice, groups: np.ndarray) -> Any:
    """The edges between cells of different groups. Neighbors across a wrap do not touch on the page."""
    edges, outline = lattice.edges(), corners(lattice)
    first, second = centers(lattice)[edges[groups[edges[:, 0]] != groups[edges[:, 1]]].T]
    touching = np.linalg.norm(second - first, axis=1) < 1.01
    middle, along = (first + second)[touching] / 2, (second - first)[touching][:, ::-1] * [1, -1]
    half_side = np.linalg.norm(outline[1] - outline[0]) / 2
    return np.stack([middle - half_side * along, middle + half_side * along], axis=1)
