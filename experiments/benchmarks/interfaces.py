"""Every model through every interface, at a small size and at ten times the usual one, first call and warm.

There are no peers here: the table shows where time goes out of proportion to the job.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import jaxcomp as jc
from jaxcomp.sklearn import RBFClassifier, RBFRegressor, SOMClassifier, SOMClusterer, SOMTransformer

SIZES = {"small": 0.1, "large": 10}
"""Times the usual size: 5,000 rows, 1,000 cities, a field of 64x64, or 100 steps of a sheet."""


def shells(rows, features=11):
    """Four noisy spheres, one inside the other: unlike the clusters that the kernels were tuned on."""
    random = np.random.default_rng(7)
    x, y = random.normal(size=(rows, features)), random.integers(0, 4, rows)
    return x * ((y + 1 + 0.1 * random.normal(size=rows)) / np.linalg.norm(x, axis=1))[:, None], y


def workloads(size):
    """For each model, with its defaults where they suit the size: the model, its data, rows to predict, a figure."""
    random, steps, side = np.random.default_rng(7), int(100 * size), int(64 * size**0.5)
    (x, y), cities = shells(int(5000 * size)), random.normal(size=(int(1000 * size), 2)) ** 3
    photographs = [random.random((128, 128)).cumsum(0).cumsum(1) % 97 for _ in range(2)]
    plot = jc.plot
    for model in (jc.SOM(), jc.BatchSOM(), jc.GrowingGrid(), jc.FieldSOM(steps=10 * steps)):
        yield model, x, x, plot.u_matrix
    for model in (jc.Competitive(), jc.LVQ(), jc.NeuralGas(), jc.GrowingNeuralGas()):
        yield model, (x, y), x, lambda run: plot.graph(run, x)
    for model in (jc.PseudoInverseRBF(), jc.HybridRBF(), jc.GradientRBF()):
        yield model, (x, y * 1.0), x, lambda run: plot.predicted_against_true(run, x, y * 1.0)
    faces = random.random((40 + steps, 56, 46))
    yield jc.FaceUnitRBF(), (faces, np.arange(len(faces)) % int(2 + steps**0.5)), faces, None
    yield jc.TSPRing(), cities, None, lambda run: plot.tour(cities, run.state.tour)
    yield jc.NeuralField(), random.random((side, side)), None, plot.field_activity
    yield jc.LISSOM(steps=steps), None, random.random((8 + steps, *jc.LISSOM().retina)) ** 8, plot.orientation_map
    yield jc.RetinotopicMap(steps=steps), photographs, photographs * (4 + steps // 20), plot.receptive_fields


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def first_and_warm(call):
    return f"{seconds(call):.2f} / {seconds(call):.3f}"


def main(bench):
    sizes = bench.size(SIZES, {"small": SIZES["small"]})
    for part in (models, estimators, reading, commands):
        if bench.wants(part.__name__):
            part(bench, sizes)


def models(bench, sizes):
    columns = ("fit", "sweep of 2", "metrics", "predict", "predict, new row count", "figure")
    bench.table("Functions: seconds, first call / warm", "Model", "Size", *columns)
    for name, size in sizes.items():
        for model, data, rows, figure in workloads(size):
            bench.row(type(model).__name__, name, *time_model(model, data, rows, figure))


def time_model(model, data, rows, figure):
    runs = []
    yield first_and_warm(lambda: runs.append(jc.fit(model, data)))
    yield first_and_warm(lambda: jc.sweep(model, data, jc.grid(seed=range(2))))
    run, prepared = runs[0], jax.device_put(model.prepare(data).data)
    yield first_and_warm(lambda: run.internal_model.score(run.internal_state, prepared, run.encoding))
    yield "" if rows is None else first_and_warm(lambda: run.predict(rows))
    yield "" if rows is None else seconds(lambda: run.predict(rows[7:]))
    yield "" if figure is None else first_and_warm(lambda: figure(run).figure.savefig(io.BytesIO()))
    plt.close("all")


def estimators(bench, sizes):
    bench.table("Estimators: seconds, first call / warm", "Estimator", "Size", "fit", "predict or transform")
    for name, size in sizes.items():
        x, y = shells(int(5000 * size))
        for estimator in (SOMTransformer(), SOMClusterer(), SOMClassifier(), RBFRegressor(), RBFClassifier()):
            fitting = first_and_warm(lambda: estimator.fit(x, y))  # noqa: B023
            apply = getattr(estimator, "predict", None) or estimator.transform
            bench.row(type(estimator).__name__, name, fitting, first_and_warm(lambda: apply(x)))  # noqa: B023


def reading(bench, sizes):
    columns = "read_table", "pandas.read_csv", "u_matrix", "clusters", "describe", "impute", "trustworthiness"
    bench.table("Reading a table and its map: seconds, first call / warm", "Size", *columns)
    for name, size in sizes.items():
        bench.row(name, *time_reading(*shells(int(5000 * size))))


def time_reading(x, y):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        pd.DataFrame(x).add_prefix("f").assign(shell=y).to_csv(path, index=False)
        yield from (first_and_warm(partial(read, path)) for read in (jc.read_table, pd.read_csv))
    run, incomplete, analysis = jc.fit(jc.BatchSOM(), x, labels=y), np.where(x > 1.5, np.nan, x), jc.analysis
    yield from (first_and_warm(partial(of_map, run)) for of_map in (analysis.u_matrix, analysis.clusters))
    for of_rows in (analysis.describe, analysis.impute, analysis.trustworthiness):
        yield first_and_warm(partial(of_rows, run, incomplete))


def commands(bench, sizes):
    bench.table("Commands: seconds, first / second time", "Command", "Size", "Without figures", "With --out")
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder}

        def python(*words):
            command = [sys.executable, *words]
            return first_and_warm(
                lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            )

        bench.row(
            "import jax, pandas, matplotlib.pyplot", "", python("-c", "import jax, pandas, matplotlib.pyplot"), ""
        )
        for words in ("--help", "som --help"):
            bench.row(words, "", python("-m", "jaxcomp", *words.split()), "")
        for name, size in sizes.items():
            x, y = shells(int(5000 * size))
            table = pd.DataFrame(x).add_prefix("f").assign(shell=y)
            table.to_csv(Path(folder, "rows.csv"), index=False)
            table.iloc[: len(x) // 5, :2].set_axis(["x", "y"], axis=1).to_csv(Path(folder, "points.csv"), index=False)
            for words in (
                "tsp points.csv",
                "rbf rows.csv --target shell",
                "gas rows.csv --label shell",
                "som rows.csv --label shell",
            ):
                command = ("-m", "jaxcomp", *words.split())
                bench.row(words.split()[0], name, python(*command), python(*command, "--out", "out", "--overwrite"))
            bench.row("predict", name, python("-m", "jaxcomp", "predict", "out", "rows.csv"), "")
