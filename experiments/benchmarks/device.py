"""An accelerator beside fastersom on the same card, and beside the CPU. With no card, the CPU is both."""

import importlib.util

import jax
import numpy as np
from harness import cores, ratio
from maps import clustered, error

import jaxcomp as jc

BATCH = [(480_000, 34, 30), (480_000, 34, 100), (1_000_000, 3, 30), (60_000, 784, 20), (20_000, 16, 30)]


def on(device, call):
    def placed():
        with jax.default_device(device):
            return call()

    return placed


def batch(bench):
    if not importlib.util.find_spec("fastersom"):
        print("Left out: needs fastersom.")
        return
    columns = "jaxcomp", "fastersom", "Ratio", "Error: ours, fastersom's", "Ratio: predict", "Ratio: 16 maps"
    bench.table("Batch map, seconds for 10 epochs", "Data, map", *columns)
    for rows, features, side in bench.size(BATCH, [(2000, 8, 5)]):
        batch_row(bench, clustered(rows, features), side)


def batch_row(bench, x, side):
    """Both start from the same rows and follow the same radii. fastersom's sweep uploads the rows only once."""
    import fastersom
    import torch

    kind = "cuda" if jax.default_backend() == "gpu" else "cpu"
    start, last = x[np.random.default_rng(0).choice(len(x), side**2, replace=False)], min(side / 40, 1)
    firsts = np.linspace(side / 4, side / 2, 16)
    radii = [jc.Exponential(first, first * (last / first) ** 0.9) for first in firsts]
    model = jc.BatchSOM((side, side), radii[0], 10, start=start)

    def peer(rows, firsts):
        return [fastersom.SOM(side, side, 10, first, last, start, device=kind).fit(rows) for first in firsts]

    theirs, (som,) = bench.seconds(lambda: peer(x, firsts[:1]), 5)
    ours, run = bench.seconds(lambda: jc.fit(model, x), 5)
    pairs = [
        (lambda: som.predict(x), lambda: run.predict(x), 5),
        (lambda: peer(torch.from_numpy(x).to(kind), firsts), lambda: jc.sweep(model, x, jc.grid(radius=radii)), 1),
    ]
    ratios = [ratio(bench.seconds(one, count)[0], bench.seconds(other, count)[0]) for one, other, count in pairs]
    errors = f"{run.metrics['quantization_error']:.4g}, {error(som.weights_, x):.4g}"
    bench.row(f"{len(x):,} x {x.shape[1]}, {side}x{side}", ours, theirs, ratio(theirs, ours), errors, *ratios)


def sweeps(bench):
    x, square = clustered(5000, 16), np.random.default_rng(0).random((64, 64))
    cases = [
        (jc.SOM((20, 20), steps=20_000), x, 1),
        (jc.SOM((20, 20), steps=20_000), x, 4096),
        (jc.BatchSOM((20, 20), start="samples"), x, 256),
        (jc.GradientRBF(64, steps=1000), (x, np.sin(x[:, 0])), 256),
        (jc.NeuralField(steps=1000, firing="sigmoid"), square, 256),
        (jc.LISSOM((48, 48), steps=200), None, 16),
    ]
    columns = "Card, s", f"{cores()} cores, s", "Ratio", "Chosen", "First metric: card, cores"
    bench.table("Sweeps on the card and on the CPU", "Model", "Runs", *columns)
    for model, data, count in bench.size(cases, [(jc.SOM((4, 4), steps=100), x[:100], 4)]):
        sweep_row(bench, model, data, count)


def sweep_row(bench, model, data, count):
    def call(**options):
        return jc.sweep(model, data, jc.grid(seed=range(count)), **options)

    results = []
    for device in (jax.devices()[0], jax.devices("cpu")[0]):
        on(device, lambda: call(until=1))()
        results.append(bench.seconds(on(device, call), 1, warm=False))
    (card, on_card), (cpu, on_cpu) = results
    chosen = "cores" if call(until=0)[0].provenance["device"].startswith("cpu") else "card"
    means = ", ".join(f"{runs.table[runs.metrics[0]].mean():.4g}" for runs in (on_card, on_cpu))
    bench.row(type(model).__name__, f"{count:,}", card, cpu, ratio(cpu, card), chosen, means)


def main(bench):
    for part in (batch, sweeps):
        if bench.wants(part.__name__):
            part(bench)
