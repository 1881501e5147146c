"""Figures of a trained RBF network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from jaxcomp.core.arrays import precision_of
from jaxcomp.data.columns import is_frame
from jaxcomp.data.encoding import Scaling
from jaxcomp.fast.rbf import evaluate
from jaxcomp.models.rbf.network import RBFNetwork
from jaxcomp.plot.axes import axes_or_new, literal, shown_rows, thinned
from jaxcomp.plot.legends import distinct_colors
from jaxcomp.runs.run import Run

_MOST_NAMED, _MOST_NUMBERED = 30, 12
_RESOLUTION = 300


def fit_with_bases(run: Run, x: Any, y: Any, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """A regression on one feature: the rows, the fitted curve, and below them each unit's response.

    The responses share one scale, and are not multiplied by their weights. `output` chooses among several targets.
    """
    network, inputs = _network(run, "regression"), run.encoding.x
    if len(inputs.offset) != 1:
        raise ValueError(f"fit_with_bases draws one feature, and this network has {len(inputs.offset)}")
    ax = axes_or_new(ax, (6.4, 4.6))
    rows, targets = inputs.matrix(x)[:, 0], run.encoding.y.matrix(y)[:, output]
    shown = shown_rows(np.column_stack([rows, targets]), ax)
    rows, targets = rows[shown], targets[shown]
    line = np.linspace(rows.min(), rows.max(), 2 * _RESOLUTION)[:, None]
    curve = run.predict(line).reshape(len(line), -1)[:, output]
    ax.scatter(rows, targets, s=9, color="0.55", linewidths=0, label="rows")
    ax.plot(line, curve, color="C3", linewidth=2, label="network")

    low, high = min(targets.min(), curve.min()), max(targets.max(), curve.max())
    band = (high - low or 1) / 5
    responses = np.asarray(network.hidden(inputs.encode(line)))
    bases = ax.plot(line, low - 1.2 * band + band * responses / responses.max(), color="C0", linewidth=0.8, alpha=0.7)
    bases[0].set_label("bases")
    ax.set_yticks([tick for tick in ax.get_yticks() if low - band / 5 <= tick <= high + band / 5])
    ax.set(xlabel=literal(_names(inputs, x, "x")[0]), ylabel=literal(_names(run.encoding.y, y, "y")[output]))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def decision_regions(run: Run, x: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The class that a network gives to each point of a plane, under the rows and the centers.

    With more than two features, the plane is that of the rows' two principal axes. Rows and centers are projected
    onto it, so a row far from the plane may get another class than the color behind it.
    """
    network, inputs, classes = _network(run, "classification"), run.encoding.x, run.encoding.classes
    if len(inputs.offset) < 2:
        raise ValueError("decision_regions needs at least two features")
    ax = axes_or_new(ax)
    with precision_of(network):
        rows = inputs.encode(x)
    codes = evaluate(network, rows).argmax(1) if y is None else run.encoding.encode_target(y)
    shown = shown_rows(rows, ax)
    rows, codes = rows[shown].astype(float), codes[shown]
    if rows.shape[1] == 2:
        origin, axes, names = np.zeros(2), np.eye(2), _names(inputs, x, "x")
    else:
        origin, names = rows.mean(0), ["first principal axis", "second principal axis"]
        axes = np.linalg.svd(rows - origin, full_matrices=len(rows) < 2)[2][:2]

    def drawn(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        across, up = (inputs.decode(points) if len(origin) == 2 else (points - origin) @ axes.T).T
        return across, up

    flat = (rows - origin) @ axes.T
    margin = 0.08 * np.where(np.ptp(flat, axis=0) > 0, np.ptp(flat, axis=0), 1)
    plane = np.stack(np.meshgrid(*np.linspace(flat.min(0) - margin, flat.max(0) + margin, _RESOLUTION).T), -1)
    points = origin + plane.reshape(-1, 2) @ axes
    regions = np.concatenate([evaluate(network, part).argmax(1) for part in np.array_split(points, 30)])
    colors = ListedColormap([*distinct_colors(len(classes)), "gray"])
    extent = tuple(np.ravel(drawn(points[[0, -1]])))
    ax.imshow(
        colors(regions.reshape(plane.shape[:2])), alpha=0.25, origin="lower", extent=extent, aspect="auto", zorder=0
    )
    for code in np.unique(codes):
        name = literal(classes[code]) if code < len(classes) else "other"
        ax.scatter(*drawn(rows[codes == code]), s=14, color=colors(code), linewidths=0, label=name)
    ax.scatter(*drawn(network.centers), marker="+", s=30, color="black", linewidths=0.8, label="centers")
    ax.set(xlim=extent[:2], ylim=extent[2:], xlabel=literal(names[0]), ylabel=literal(names[1]))
    if len(classes) <= _MOST_NAMED:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=1 + len(classes) // 18)
    return ax


def predicted_against_true(run: Run, x: Any, y: Any, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """Each row's prediction against its target, or for classes the count of each pair. Pass held-out rows."""
    _network(run)
    ax = axes_or_new(ax, (5.6, 5.2))
    if run.encoding.y is None:
        return _confusion(run, x, y, ax)
    true = run.encoding.y.matrix(y)[:, output]
    predicted = run.predict(x).reshape(len(true), -1)[:, output]
    shown, name = thinned(len(true)), literal(_names(run.encoding.y, y, "y")[output])
    ax.scatter(true[shown], predicted[shown], s=12, alpha=0.7, linewidths=0)
    ax.axline((true.mean(), true.mean()), slope=1, color="0.4", linewidth=0.8)
    error = np.sqrt(np.mean(np.square(predicted - true)))
    ax.set(xlabel=f"true {name}", ylabel=f"predicted {name}", title=f"RMSE {error:.3g} on {len(true):,} rows")
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _confusion(run: Run, x: Any, y: Any, ax: Axes) -> Axes:
    true, predicted = run.encoding.encode_target(y), run.encoding.encode_target(run.predict(x))
    names = [literal(label) for label in run.encoding.classes]
    true_names = [*names, "other"][: max(len(names), true.max() + 1)]
    counts = np.zeros((len(names), len(true_names)), np.int32)
    np.add.at(counts, (predicted, true), 1)
    image = ax.imshow(np.ma.masked_equal(counts, 0), cmap="Blues", vmin=-0.2 * counts.max(), origin="lower")
    if len(names) <= _MOST_NAMED:
        ax.set_xticks(range(len(true_names)), true_names, rotation=90 if sum(map(len, names)) > 50 else 0)
        ax.set_yticks(range(len(names)), names)
    if len(names) <= _MOST_NUMBERED:
        for row, column in np.argwhere(counts):
            color = "white" if counts[row, column] > counts.max() / 2 else "black"
            ax.text(int(column), int(row), f"{counts[row, column]:,}", ha="center", va="center", color=color)
    else:
        ax.figure.colorbar(image, ax=ax, shrink=0.8, label="rows").ax.set_ylim(0, int(counts.max()))
    right = np.mean(true == predicted)
    ax.set(xlabel="true class", ylabel="predicted class", title=f"{right:.1%} right of {len(true):,} rows")
    return ax


def _network(run: Run, task: str | None = None) -> RBFNetwork:
    """The run's network in internal units."""
    if not isinstance(getattr(run, "internal_state", None), RBFNetwork):
        raise ValueError(f"this figure needs the run of an RBF network, got {run!r}")
    if task not in (None, run.model.task):
        raise ValueError(f"this figure needs a {task}, and the run is a {run.model.task}")
    return run.internal_state


def _names(scaling: Scaling, values: Any, fallback: str) -> list[Any]:
    if scaling.columns is not None:
        return scaling.features
    if is_frame(values):
        return list(values.columns)
    count = len(scaling.offset)
    return [getattr(values, "name", None) or fallback] if count == 1 else [f"{fallback}{i}" for i in range(count)]
