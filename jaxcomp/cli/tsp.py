"""`jaxcomp tsp`: sweep the ring, polish its best tours, and write the shortest."""

import argparse
import math

import numpy as np

from jaxcomp import plot
from jaxcomp.cli.flags import model_axes
from jaxcomp.cli.folder import Folder
from jaxcomp.cli.points import Points, read_points
from jaxcomp.cli.sweeping import swept
from jaxcomp.data.names import listing
from jaxcomp.io.tables import write_table
from jaxcomp.io.tsplib import read_tour, write_tour
from jaxcomp.models.ring import Cities, TSPRing
from jaxcomp.models.ring.cities import starting_at
from jaxcomp.polishing.polish import polish
from jaxcomp.runs.api import fit
from jaxcomp.runs.run import Run

_FRAMES = 30
_MOST_CITIES_REPLAYED = 5_000  # Frames need the best run once more.


def run(arguments: argparse.Namespace) -> None:
    for flag in ("polish", "kicks"):
        if not 0 <= (getattr(arguments, flag) or 0) < 2**31:
            raise ValueError(f"--{flag} must be from 0 to 2**31 - 1, got {getattr(arguments, flag)}")
    if arguments.animate and arguments.out is None:
        raise ValueError("--animate needs --out DIR to write to")
    points = read_points(arguments)
    cities = points.cities
    first = 0 if arguments.first is None else points.find(arguments.first)
    optimum = None if arguments.optimum is None else _optimum(arguments.optimum, cities)

    def report(stage: str, tour: np.ndarray) -> str:
        line = f"{stage} length {cities.length_text(tour)}"
        if optimum:
            gap = round(100 * (cities.length(tour) / optimum - 1), 2)
            line += f", {abs(gap):.2f}% {'below the given' if gap < 0 else 'above the'} optimum"
        print(line, flush=True)
        return line

    tables = ["best.tour"] if points.rows is None else ["best.tour", "tour.csv"]
    with swept(arguments, TSPRing, cities, model_axes(arguments, TSPRing), tables=tables) as (runs, best, folder):
        tour = best.state.tour
        lines = [report("Ring", tour)]
        if arguments.polish:
            chosen = [run.state.tour for run in runs.ranked(arguments.metric)[: arguments.polish]]
            tour = min(polish(cities, chosen, kicks=arguments.kicks), key=cities.length)
            lines.append(report("Polished", tour))
        tour = starting_at(tour, first)
        if points.rows is not None:
            print(f"Order: {listing(points.names.iloc[tour])}")
        if folder is not None:
            _write_tour(folder, points, tour, "; ".join(lines))
            if arguments.animate or len(cities) <= _MOST_CITIES_REPLAYED:
                _write_frames(folder, cities, best, arguments.animate)


def _optimum(typed: str, cities: Cities) -> float:
    try:
        length = float(typed)
    except ValueError:
        if not typed.lower().endswith(".tour"):
            raise ValueError(f"--optimum must be a length like 259045, or a .tour file, got {typed!r}") from None
        return cities.length(read_tour(typed))
    if not 0 < length < math.inf:
        raise ValueError(f"--optimum must be above 0, got {typed}")
    return length


def _write_tour(folder: Folder, points: Points, tour: np.ndarray, comment: str) -> None:
    write_tour(tour, folder.path("best.tour"), name=f"{points.cities.name}.tour", comment=comment)
    if points.rows is not None:
        write_table(points.rows.iloc[tour], folder.path("tour.csv"))
    ax = plot.tour(points.cities, tour, names=None if points.rows is None else list(points.names))
    ax.set_title(comment.replace("; ", "\n"), fontsize="medium")
    folder.figure("tour.png", ax)


def _write_frames(folder: Folder, cities: Cities, best: Run, animated: bool) -> None:
    replay = fit(best.model, cities, seed=best.seed, every=max(1, best.metrics["passes"] // _FRAMES), snapshots=True)
    folder.figure("ring.png", plot.ring_frames(replay))
    if animated:
        plot.animate(replay, plot.ring).save(folder.path("ring.gif"), writer="pillow")
