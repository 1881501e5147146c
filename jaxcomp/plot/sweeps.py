"""Figures of a sweep: a metric over its labels, learning curves, and the front of two metrics."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxcomp.core.pytree import suggestion
from jaxcomp.plot.axes import axes_or_new, literal
from jaxcomp.runs.points import REPEATS, grouped, identity
from jaxcomp.runs.pooling import estimate
from jaxcomp.runs.results import Sweep
from jaxcomp.runs.run import VALIDATION, Run

_MOST_TICKS = 12


def overview(runs: Sweep, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A heat map where the sweep is a grid over two labels or more, and else curves."""
    varied = _varied(runs)
    is_grid = len(varied) > 1 and len(_values(runs, varied[0])) * len(_values(runs, varied[1])) <= len(runs)
    return (heat_map if is_grid else curves)(runs, metric=metric, ax=ax)


def heat_map(
    runs: Sweep, x: str | None = None, y: str | None = None, metric: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """A metric's mean over seeds and folds, by two labels; bright is better. Further labels take their best setting."""
    free = [name for name in _varied(runs) if name not in (x, y)]
    if len(free) < (x is None) + (y is None):
        raise ValueError("a heat map needs two labels that vary; draw curves instead")
    y, x = y or free.pop(0), x or free.pop(0)
    column, sign = _column(runs, metric)
    columns, rows = _values(runs, x), _values(runs, y)
    means = np.full((len(rows), len(columns)), np.nan)
    for group in _groups(runs.counted(), _varied(runs)):
        cell = rows[identity(group[0].labels.get(y))][0], columns[identity(group[0].labels.get(x))][0]
        means[cell] = sign * np.fmin(sign * means[cell], sign * estimate(group, column)[0])
    ax = axes_or_new(ax, (6.4, 4.6))
    image = ax.imshow(means, cmap="viridis_r" if sign > 0 else "viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=f"mean {_words(column)}")
    if max(means.shape) <= 8:
        for (row, place), mean in np.ndenumerate(means):
            dark = np.isfinite(mean) and sum(image.to_rgba(np.array(mean))[:2]) < 1
            text = "" if np.isnan(mean) else f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}"
            ax.text(place, row, text, ha="center", va="center", color="white" if dark else "black", size="small")
    _name_ticks(ax.xaxis, x, columns)
    _name_ticks(ax.yaxis, y, rows)
    return ax


def curves(runs: Sweep, x: str | None = None, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A metric over one label: a dot for each run, and a line through the means for each setting of the others."""
    varied = _varied(runs)
    label = x or max(varied, key=lambda name: len(_values(runs, name)), default="seed")
    column, values = _column(runs, metric)[0], _values(runs, label)
    others = [name for name in varied if name != label]
    lines = _groups(runs.counted(), others)
    joined = len(lines) <= 10 and label != "seed"
    ax = axes_or_new(ax, (6.4, 4.2))

    def place(run: Run) -> int:
        return values[identity(run.labels.get(label))][0]

    for index, line in enumerate(lines if joined else [list(runs.counted())]):
        color = f"C{index}"
        ax.plot([place(run) for run in line], _scores(line, column), ".", color=color, alpha=0.4 if joined else 1)
        if joined:
            groups = sorted(_groups(line, [label]), key=lambda group: place(group[0]))
            means = [estimate(group, column)[0] for group in groups]
            ax.plot([place(group[0]) for group in groups], means, "o-", color=color, label=_title(line[0], others))
    if joined and others:
        ax.legend(fontsize="small")
    _name_ticks(ax.xaxis, label, values)
    ax.set_ylabel(_words(column))
    return ax


def learning_curves(runs: Run | Sweep, metric: str | None = None, *, ax: Axes | None = None) -> Axes:
    """A metric over the steps, a color for each setting; dashed on validation data. Needs `every=...`."""
    runs = Sweep([runs]) if isinstance(runs, Run) else runs
    if not any(run.records for run in runs):
        raise ValueError("no history was recorded; fit or sweep with every=...")
    column, varied = _column(runs, metric)[0].removeprefix(VALIDATION), _varied(runs)
    ax = axes_or_new(ax, (6.4, 4.2))
    for index, group in enumerate(_groups(runs, varied)):
        for run in group:
            for name, style, suffix in ((column, "-", ""), (VALIDATION + column, "--", "validation")):
                if name in run.history:
                    title = ", ".join(filter(None, [_title(run, varied), suffix])) or "training"
                    label = title if run is group[0] else None
                    ax.plot(run.history.step, run.history[name], style, color=f"C{index}", lw=1.2, label=label)
    if 1 < len(ax.get_legend_handles_labels()[0]) <= 12:
        ax.legend(fontsize="small")
    ax.set(xlabel="step", ylabel=_words(column))
    return ax


def front(runs: Sweep, first: str, second: str, *, ax: Axes | None = None) -> Axes:
    """Every run by two metrics, with a line through those that no other beats on both."""
    columns = [runs.criterion(metric)[0] for metric in (first, second)]
    ax = axes_or_new(ax, (6.4, 4.6))
    ax.plot(*(_scores(runs.counted(), column) for column in columns), ".", color="0.6", label="runs")
    ax.plot(*(_scores(runs.front(first, second), column) for column in columns), "o-", label="front")
    ax.set(xlabel=_words(columns[0]), ylabel=_words(columns[1]))
    ax.legend(fontsize="small")
    return ax


def _column(runs: Sweep, metric: str | None) -> tuple[str, int]:
    """A metric with no direction can be drawn too."""
    directed = metric is None or any(run.model.goals.get(metric.removeprefix(VALIDATION)) for run in runs)
    return runs.criterion(metric, None if directed else "min")


def _varied(runs: Sweep) -> list[str]:
    return [name for name in runs.labels if name not in REPEATS and len(_values(runs, name)) > 1]


def _values(runs: Sweep, label: str) -> dict[Hashable, tuple[int, Any]]:
    """Each value of a label with its place on an axis: numbers in order, anything else as it came."""
    if label not in runs.labels:
        raise ValueError(f"unknown label {label!r}; {suggestion(label, runs.labels)}")
    values: list[Any] = list({identity(run.labels.get(label)): run.labels.get(label) for run in runs}.values())
    if all(isinstance(value, int | float) for value in values):
        values.sort()
    return {identity(value): (place, value) for place, value in enumerate(values)}


def _groups(runs: Iterable[Run], labels: list[str]) -> list[list[Run]]:
    return grouped(runs, lambda run: [run.labels.get(name) for name in labels])


def _scores(runs: Iterable[Run], column: str) -> np.ndarray:
    return np.array([run.metrics.get(column, np.nan) for run in runs], float)


def _name_ticks(axis: Any, label: str, values: dict[Hashable, tuple[int, Any]]) -> None:
    shown = list(values.values())[:: -(-len(values) // _MOST_TICKS)]
    texts = [literal(value) for _, value in shown]
    crowded = axis.axis_name == "x" and sum(len(text) + 2 for text in texts) > 70
    axis.set_ticks([place for place, _ in shown], texts, **({"rotation": 30, "ha": "right"} if crowded else {}))
    axis.set_label_text(literal(label))


def _title(run: Run, labels: list[str]) -> str:
    return ", ".join(f"{literal(name)} {literal(run.labels.get(name))}" for name in labels)


def _words(column: str) -> str:
    return literal(column.replace("_", " "))
