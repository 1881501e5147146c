"""Figures of the weights themselves: the mesh in the data's space, and each unit as its prototype."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxcomp.analysis.maps import lattice_of
from jaxcomp.analysis.units import weights_of
from jaxcomp.core.arrays import precision_of
from jaxcomp.core.lattice import Lattice
from jaxcomp.core.rows import Rows
from jaxcomp.models.maps.prototypes import LatticeModel
from jaxcomp.models.maps.starts import principal_axes
from jaxcomp.plot.axes import axes_or_new, literal, shown_rows
from jaxcomp.plot.cells import EMPTY_COLOR, centers, draw_cells, lattice_axes
from jaxcomp.plot.maps import feature_index
from jaxcomp.runs.run import Run


def mesh(run: Run, x: Any = None, features: Sequence[int | str] | None = None, *, ax: Axes | None = None) -> Axes:
    """The units in the data's space, joined to their lattice neighbors, over the rows `x`.

    `features` names the two to draw. Without it, more than two are projected on the principal axes of `x` or of the
    weights, and a single one is drawn against the units' order.
    """
    ax, units, size = backdrop(run, x, features, ax)
    if isinstance(run.internal_model, LatticeModel):
        lines = units[lattice_of(run).edges()]
        ax.add_collection(LineCollection(lines, colors="C0", linewidths=min(0.2 + size / 5, 1.2)))
    ax.plot(*units.T, ".", color="#0b3a5e", markersize=size, mew=0, zorder=3)
    return ax


def backdrop(run: Run, x: Any, features: Sequence[int | str] | None, ax: Axes | None) -> tuple[Axes, Any, float]:
    """Named axes with the rows as dots, the units' places on them, and a marker size that suits their number."""
    with precision_of(weights_of(run)):
        rows = np.empty((0, weights_of(run).shape[1])) if x is None else run.encoding.x.encode(x)
    ax = axes_or_new(ax, (5.6, 5.2))
    units, dots, names, same_units = _view(run, rows[shown_rows(rows, ax)], features)
    ax.plot(*dots.T, ".", color="0.7", markersize=np.clip(120 / math.sqrt(len(dots) + 1), 2, 6), mew=0, zorder=1)
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), aspect="equal" if same_units else "auto")
    return ax, units, min(50 / math.sqrt(len(units)), 7)


def prototypes(
    run: Run,
    kind: Literal["color", "image", "profile"] | None = None,
    *,
    image_shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each unit as what it stands for, at its place on the lattice. Units without a lattice fill a square.

    Args:
        run: A map, or any other prototype model.
        kind: `"color"` for red, green and blue from 0 to 1 or to 255; `"image"`; or `"profile"`, a line through the
            features. By default, images if the rows were images, colors for an array of three features from 0 to
            1 or columns named for the colors, and otherwise profiles.
        image_shape: (height, width) or (height, width, 3), if the rows were flat and are not square.
        ax: Where to draw.
    """
    internal = weights_of(run)
    weights, scaling = run.state.weights, run.encoding.x
    if isinstance(run.internal_model, LatticeModel):
        lattice = lattice_of(run)
    else:
        columns = math.ceil(math.sqrt(len(weights)))
        lattice = Lattice.of((math.ceil(len(weights) / columns), columns))
    shape = tuple(image_shape or scaling.row_shape)
    kind = kind or ("image" if len(shape) > 1 else "color" if _are_colors(weights, scaling.columns) else "profile")
    if kind not in ("color", "image", "profile"):
        raise ValueError(f"kind must be 'color', 'image' or 'profile', got {kind!r}")
    if kind == "color" and weights.shape[1] != 3:
        raise ValueError(f"colors need 3 features, and the model has {weights.shape[1]}")
    images = _as_images(weights, shape) if kind == "image" else None

    ax = lattice_axes(lattice, ax, "Prototypes")
    if images is not None:
        _draw_images(ax, lattice, images)
    elif kind == "color":
        colors = np.clip(weights / (255 if weights.max() > 2 else 1), 0, 1)
        draw_cells(ax, lattice, facecolors=[*colors, *["none"] * (lattice.units - len(colors))])
    else:
        draw_cells(ax, lattice, facecolors=EMPTY_COLOR)
        # Scaled features share one vertical axis; unscaled ones keep the shape that the caller knows.
        heights = _stretched(internal if (scaling.scale != 1).any() else weights)
        heights = heights.repeat(2, axis=1) if heights.shape[1] == 1 else heights
        lines = np.stack(np.broadcast_arrays(np.linspace(-0.42, 0.42, heights.shape[1]), 0.35 - 0.7 * heights), axis=2)
        ax.add_collection(LineCollection(centers(lattice)[: len(lines), None] + lines, colors="C0", linewidths=0.8))
    return ax


def _view(run: Run, rows: np.ndarray, features: Sequence[int | str] | None) -> tuple[Any, Any, list[str], bool]:
    """Units and rows on the page, the names of its axes, and whether a step along both means the same."""
    weights, scaling = weights_of(run), run.encoding.x
    if features is None and weights.shape[1] == 1:
        units = np.column_stack([np.arange(len(weights)), run.state.weights])
        return units, np.insert(scaling.decode(rows), 0, -1, axis=1), ["unit", *scaling.features], False
    if features is None and weights.shape[1] > 2:
        # The rows' axes stay put while the units move, so an animation does not turn.
        points: Any = rows if len(rows) > 2 else weights
        mean, axes = principal_axes(Rows(points), 2, np)
        axes = axes.T / np.maximum(np.linalg.norm(axes, axis=1), np.finfo(axes.dtype).tiny)
        return (
            (weights - mean) @ axes,
            np.nan_to_num(rows - mean) @ axes,
            ["principal axis 1", "principal axis 2"],
            True,
        )
    pair = [feature_index(run, feature) for feature in ((0, 1) if features is None else features)]
    if len(pair) != 2:
        raise ValueError(f"a mesh shows two features, got {len(pair)}")
    units, dots = run.state.weights[:, pair], scaling.decode(rows)[:, pair]
    spans = np.nanmax(both := np.vstack([units, dots]), axis=0) - np.nanmin(both, axis=0)
    alike = scaling.scale[pair[0]] == scaling.scale[pair[1]] and spans.max() < 10 * spans.min()
    return units, dots, [scaling.features[index] for index in pair], alike


def _are_colors(weights: np.ndarray, columns: tuple[str, ...] | None) -> bool:
    if columns is not None:
        return [name.lower() for name in columns] in (["r", "g", "b"], ["red", "green", "blue"])
    return weights.shape[1] == 3 and -0.01 <= weights.min() <= weights.max() <= 1.01


def _as_images(weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(units, height, width, 3), from 0 to 1."""
    shape = shape if len(shape) > 1 else (math.isqrt(weights.shape[1]),) * 2
    if math.prod(shape) != weights.shape[1] or shape[2:] not in ((), (1,), (3,)):
        raise ValueError(f"{weights.shape[1]} features make no image of shape {shape}; give image_shape")
    images = _stretched(weights).astype(np.float32).reshape(len(weights), *shape[:2], -1)
    return np.broadcast_to(images, (*images.shape[:3], 3))


def _draw_images(ax: Axes, lattice: Lattice, images: np.ndarray) -> None:
    """One mosaic, since an image for each unit would be slow."""
    height, width = images.shape[1:3]
    # Small images are enlarged, so that the gap between them can be thin.
    zoom = max(1, min(24 // max(height, width), 2_000 // (max(height, width) * math.isqrt(len(images)))))
    images, size = images.repeat(zoom, axis=1).repeat(zoom, axis=2), np.array([width, height]) * zoom
    step = np.array([1, math.sqrt(lattice.squared_spacing[0])])
    pitch = size + math.ceil(size.max() / 30)
    places = np.rint(centers(lattice)[: len(images)] / step * pitch).astype(int)
    mosaic = np.ones((*(places.max(axis=0) + size)[::-1], 3), np.float32)
    for (left, top), image in zip(places, images, strict=True):
        mosaic[top : top + size[1], left : left + size[0]] = image
    low = -size / 2 / pitch * step
    high = low + mosaic.shape[1::-1] / pitch * step
    ax.imshow(mosaic, extent=(low[0], high[0], high[1], low[1]), aspect=pitch[1] / pitch[0] / step[1])


def _stretched(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)
