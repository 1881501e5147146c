"""What all figures share: their axes, literal text, and animation."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes

from jaxcomp.data.extremes import MOST_SLIPS, wild_rows
from jaxcomp.runs.points import label_text
from jaxcomp.runs.run import Run

_MOST_DOTS = 5_000


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 5.2), **keywords: Any) -> Axes:
    """The caller's axes, or those of a new figure. `keywords` go to `add_subplot`."""
    return plt.figure(figsize=size, layout="constrained").add_subplot(**keywords) if ax is None else ax


def literal(value: Any) -> str:
    """A user's label as text that matplotlib neither reads as mathematics nor hides from a legend."""
    text = label_text(value).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def shown_rows(rows: np.ndarray, ax: Axes) -> np.ndarray:
    """Which rows to draw as dots. A few wild ones would squeeze all others into a line, so they are only counted."""
    shown, wild = np.arange(len(rows)), wild_rows(rows) if len(rows) else np.arange(0)
    if 0 < len(wild) <= MOST_SLIPS:
        note = f"{len(wild)} far row{'s' * (len(wild) > 1)} not shown"
        ax.text(0.99, 0.01, note, transform=ax.transAxes, ha="right", va="bottom", fontsize=8, color="0.4")
        shown = np.delete(shown, wild)
    return shown[thinned(len(shown))]


def thinned(count: int) -> np.ndarray:
    """Which of so many rows to draw. More dots would only hide each other."""
    return np.random.default_rng(0).choice(count, min(count, _MOST_DOTS), replace=False)


def animate(run: Run, draw: Callable[..., Any], *, interval: int = 150, **keywords: Any) -> FuncAnimation:
    """An animation of training: `draw(snapshot, ax=ax, **keywords)` for each snapshot of a run.

    Fit with `every=...` and `snapshots=True`. Save the result with `.save("training.gif")`, or show it in a notebook
    with `.to_jshtml()`. `interval` is in milliseconds.
    """
    if not run.snapshots:
        raise ValueError("the run has no snapshots; fit it with every=... and snapshots=True")
    figure = plt.figure(figsize=(5, 5))

    def frame(snapshot: Run) -> list[Any]:
        figure.clear()
        draw(snapshot, ax=figure.add_subplot(), **keywords)
        figure.suptitle(f"step {snapshot.step:,}")
        return []

    animation = FuncAnimation(figure, frame, run.snapshots, interval=interval)
    plt.close(figure)
    return animation
