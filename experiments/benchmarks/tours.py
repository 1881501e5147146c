"""The ring and polish beside GSOA and LKH. Parts: standard, others, peers, growth, large.

LKH 3 is timed if the variable LKH names its program, and
GSOA if the variable GSOA names the program tgsoa-etsp of github.com/comrob/gsoa.
"""

import csv
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import in_new_process, ratio

import jaxcomp as jc

STANDARD = (
    *("eil51", "berlin52", "st70", "kroA100", "ch130", "qa194", "kroA200"),
    *("a280", "lin318", "pcb442", "u574", "uy734", "rat783", "pr1002"),
)
# The authors' settings for the Euclidean problem, without their final 2-opt, drawing and files.
GSOA_FLAGS = (
    "--gain-decreasing-rate=0.0005 --learning-rate=0.6 --min-gain=0.01 --termination-max-steps=150 "
    "--termination-change=1 --best-solution=1 --2opt-post=0 --gui=none --save-visual=0 --save-pic=0 --output=out"
)
LKH_SETTINGS = {"CANDIDATE_SET_TYPE": "POPMUSIC", "INITIAL_PERIOD": 100, "MAX_TRIALS": 10, "RUNS": 1, "SEED": 1}
WHOLE_PROCESS = """
import time, jaxcomp as jc
began = time.perf_counter()
cities = jc.read_tsplib({path!r})
run = jc.fit(jc.TSPRing(), cities)
middle = time.perf_counter()
length = cities.length(jc.polish(cities, run.state.tour))
print(run.metrics["length"], length, middle - began, time.perf_counter() - middle, peak() / 1e6)
"""


def main(bench):
    listing = bench.data("tsp/optima.csv")
    if bench.wants("growth"):
        growth(bench)
    if listing is None:
        return
    problems = {row["name"]: row for row in csv.DictReader(listing.read_text().splitlines())}

    def load(name):
        optimum = float(problems[name]["optimum"])
        return jc.read_tsplib(listing.with_name(f"{name}.tsp")), lambda length: 100 * (length / optimum - 1)

    euclidean = [name for name, row in problems.items() if row["edge_weight_type"] == "EUC_2D"]
    others = [name for name in euclidean if int(problems[name]["cities"]) <= 1500 and name not in STANDARD]
    for part, names in {"standard": STANDARD, "others": others}.items():
        if bench.wants(part):
            quality(bench, part, [load(name) for name in bench.size(names, names[:1])])
    if bench.wants("peers"):
        peers(bench, load)
    if bench.wants("large"):
        bench.table("One run in a new process", "Problem", "Ring, %", "Polished, %", "Ring, s", "Polish, s", "Peak, MB")
        for name in bench.size(("fi10639", "it16862", "pla85900"), ("eil51",)):
            printed = in_new_process(WHOLE_PROCESS.format(path=str(listing.with_name(f"{name}.tsp"))))
            ring, polished, *seconds, megabytes = map(float, printed.split())
            gap = load(name)[1]
            bench.row(name, gap(ring), gap(polished), *seconds, megabytes)


def quality(bench, title, problems):
    gaps = {}
    for cities, gap in problems:
        if not cities.fixed_edges:
            runs = jc.sweep(jc.TSPRing, cities, jc.grid(seed=range(bench.size(64, 4)))).ranked()
            polished = jc.polish(cities, [run.state.tour for run in runs[:4]])
            lengths = runs.table.length
            gaps[cities.name] = gap(np.array([lengths.mean(), lengths.min(), min(map(cities.length, polished))]))
    bench.table(f"Percent above the optimum: {title}", "Problems", "One run", "Best of 64", "Best 4, polished")
    bench.row(f"Mean of {len(gaps)}", *np.mean(list(gaps.values()), axis=0))
    worst = max(gaps, key=lambda name: gaps[name][0])
    bench.row(f"Worst, {worst}", *gaps[worst])


def solve(coordinates, metric="euclidean", polished=False):
    """From bare coordinates, so that the time includes the neighbor lists."""
    cities = jc.Cities(coordinates, metric)
    tour = jc.fit(jc.TSPRing(), cities).state.tour
    return cities.length(jc.polish(cities, tour) if polished else tour)


def growth(bench):
    bench.table("One run of the ring on uniform random cities", "Cities", "Seconds", "Times the row above")
    before = None
    for count in bench.size((100, 1_000, 10_000, 100_000), (12, 120)):
        points = np.random.default_rng(0).random((count, 2))
        jc.fit(jc.TSPRing(), points, until=1)
        seconds = bench.seconds(lambda points=points: solve(points), 1 if count > 1_000 else 5, warm=False)[0]
        bench.row(f"{count:,}", seconds, "" if before is None else ratio(seconds, before))
        before = seconds


def peers(bench, load):
    bench.table("One run beside the peers", "Problem", "Ours", "%", "Seconds", "Peer", "%", "Seconds", "Ratio")
    contests = [("pr1002", True, "LKH", lkh)] if "LKH" in os.environ else []
    if "GSOA" in os.environ:
        contests += [("pr1002", False, "GSOA", gsoa), ("fnl4461", False, "GSOA", gsoa)]
    for name, polished, peer, run_peer in contests:
        cities, gap = load(bench.size(name, "eil51"))
        ours, length = bench.seconds(lambda c=cities, polished=polished: solve(c.coordinates, c.metric, polished))
        theirs, tour = run_peer(cities)
        stage = "ring and polish" if polished else "ring"
        bench.row(cities.name, stage, gap(length), ours, peer, gap(cities.length(tour)), theirs, ratio(theirs, ours))


def lkh(cities):
    header = ["TYPE : TSP", f"DIMENSION : {len(cities)}", f"EDGE_WEIGHT_TYPE : {cities.metric}", "NODE_COORD_SECTION"]
    rows = [f"{city} {x} {y}" for city, (x, y) in enumerate(cities.coordinates.tolist(), 1)]
    settings = LKH_SETTINGS | {"PROBLEM_FILE": "cities.tsp", "TOUR_FILE": "best.tour"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cities.tsp").write_text("\n".join([*header, *rows, "EOF\n"]))
        Path(folder, "settings").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        seconds = seconds_of_program("LKH", ["settings"], folder)
        return seconds, jc.read_tour(Path(folder, "best.tour"))


def seconds_of_program(variable, arguments, folder):
    began = time.perf_counter()
    subprocess.run([Path(os.environ[variable]).resolve(), *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def gsoa(cities):
    from scipy.spatial import KDTree

    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "cities.txt"), cities.coordinates)
        seconds = seconds_of_program("GSOA", [*GSOA_FLAGS.split(), "--problem=cities.txt"], folder)
        visited = np.loadtxt(next(Path(folder).rglob("path*.txt")))
    return seconds, KDTree(cities.coordinates).query(visited)[1]
