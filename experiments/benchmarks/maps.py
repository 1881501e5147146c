"""Maps beside numbasom, MiniSom and fastersom. Every time is a public call, from NumPy rows to a scored result."""

import contextlib
import dataclasses
import io
import warnings
from functools import partial

import jax.numpy as jnp
import numpy as np
from harness import in_new_process, ratio, seconds_on_all_cores

import jaxcomp as jc
from jaxcomp.search.nearest import nearest_in_pages

ONLINE = [(10, 2, 10**6), (20, 3, 400_000), (20, 16, 200_000), (30, 64, 20_000), (50, 16, 30_000), (20, 784, 10_000)]
BATCH = [(200_000, 3, 20), (100_000, 34, 30), (20_000, 784, 20), (50_000, 34, 100)]


def clustered(rows, features, dtype=np.float32):
    """Twenty Gaussian clusters, three times as far apart as they are wide."""
    rng = np.random.default_rng(0)
    centers = 3 * rng.standard_normal((20, features), dtype)
    return centers[rng.integers(20, size=rows)] + rng.standard_normal((rows, features), dtype)


def error(weights, x):
    return float(nearest_in_pages(weights.reshape(-1, x.shape[1]), x).distances.mean())


def numbasom_weights(x, side, steps):
    import numbasom

    with contextlib.redirect_stdout(io.StringIO()):
        return numbasom.SOM((side, side)).train(x, steps)


def minisom_weights(x, side, steps):
    from minisom import MiniSom

    som = MiniSom(side, side, x.shape[1], sigma=side / 4, random_seed=0)
    som.train(x, steps, random_order=True)
    return som.get_weights()


def online(bench):
    columns = "Map, features", "Steps", "jaxcomp", "numbasom", "Ratio", "MiniSom", "Ratio", "Error: ours, numbasom's"
    bench.table("One online map, microseconds a sample", *columns)
    for side, features, steps in bench.size(ONLINE, [(5, 2, 1000)]):
        online_row(bench, clustered(5000, features, np.float64), side, steps)


def online_row(bench, x, side, steps):
    ours, run = bench.seconds(lambda: jc.fit(jc.SOM((side, side), steps=steps), x), 5)
    numbasom_weights(x, side, 10)
    numba, weights = bench.seconds(lambda: numbasom_weights(x, side, steps), 3 if x.shape[1] < 100 else 1, warm=False)
    few = min(steps, 4000 if x.shape[1] * side**2 < 10**4 else 500)
    mini = bench.seconds(lambda: minisom_weights(x, side, few), 1, warm=False)[0] * steps / few
    micro = 1e6 / steps
    peers = numba * micro, ratio(numba, ours), mini * micro, ratio(mini, ours)
    errors = f"{run.metrics['quantization_error']:.3g}, {error(weights, x):.3g}"
    bench.row(f"{side}x{side}, {x.shape[1]}", f"{steps:,}", ours * micro, *peers, errors)


SWEEP_ROWS = clustered(5000, 16, np.float64)


def numbasom_run(_):
    return numbasom_weights(SWEEP_ROWS, 20, 5000)


def minisom_run(_):
    return minisom_weights(SWEEP_ROWS, 20, 5000)


def sweep(bench):
    runs = bench.size(256, 16)
    points = jc.grid(rate=[jc.Exponential(rate, 0.01) for rate in np.linspace(0.1, 0.8, 8)], seed=range(runs // 8))
    ours = bench.seconds(lambda: jc.sweep(jc.SOM((20, 20), steps=5000), SWEEP_ROWS, points))[0]
    numba = seconds_on_all_cores(numbasom_run, range(runs))[0]
    mini = seconds_on_all_cores(minisom_run, range(runs // 16))[0] * 16
    bench.table(f"{runs} maps of 20x20 on 16 features, seconds", "jaxcomp", "numbasom", "Ratio", "MiniSom", "Ratio")
    bench.row(ours, numba, ratio(numba, ours), mini, ratio(mini, ours))


class Wrapped(jc.SOM):
    def step(self, state, x, t):
        return super().step(state, x, t)


class ByHand(jc.SOM):
    """The rule as a user would write it, with nothing but `jax.numpy`."""

    def step(self, state, x, t):
        places = jnp.indices(self.shape, float).reshape(2, -1).T
        winner = jnp.argmin(jnp.sum((x - state.weights) ** 2, axis=1))
        pulls = jnp.exp(-jnp.sum((places - places[winner]) ** 2, axis=1) / (2 * self.at(self.radius, t) ** 2))
        return type(state)(state.weights + self.at(self.rate, t) * pulls[:, None] * (x - state.weights))


def own_rule(bench):
    columns = "Features", "numbasom", "`super().step`", "Ratio", "Written by hand", "Ratio"
    bench.table("A 20x20 map with an overridden step, microseconds a sample", *columns)
    for features, steps in bench.size([(3, 400_000), (16, 200_000), (64, 50_000)], [(3, 1000)]):
        x = clustered(5000, features, np.float64)
        calls = [partial(numbasom_weights, x, 20, steps)]
        calls += [partial(jc.fit, cls((20, 20), steps=steps), x) for cls in (Wrapped, ByHand)]
        numba, wrapped, by_hand = (1e6 * bench.seconds(call, 5)[0] / steps for call in calls)
        bench.row(features, numba, wrapped, ratio(numba, wrapped), by_hand, ratio(numba, by_hand))


PLAIN_JAX = """
import os, statistics, timeit
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, numpy as np, jaxcomp as jc
x, key = np.random.default_rng(0).random((5000, {features}), np.float32), jax.random.key(0)
som = jc.SOM((20, 20), radius=jc.Exponential(10, 0.9), steps={steps})
plain, wide = jax.jit(jc.train), jax.jit(jc.train, compiler_options=dict(xla_cpu_prefer_vector_width=512))
calls = [lambda: jc.fit(som, x), *(lambda f=f: f(som, x, key).weights.block_until_ready() for f in (plain, wide))]
rounds = [[timeit.timeit(call, number=1) for call in calls] for _ in range(8)]
print(*map(statistics.median, zip(*rounds[1:])))
"""


def plain_jax(bench):
    columns = "Features", "Steps", "`fit`, s", "`jit(train)`, s", "Cost", "Cost with 512-bit vectors"
    bench.table("A 20x20 map on one core", *columns)
    for features, steps in bench.size([(3, 200_000), (16, 200_000), (64, 50_000), (784, 10_000)], [(3, 1000)]):
        fit, plain, wide = map(float, in_new_process(PLAIN_JAX.format(features=features, steps=steps)).split())
        bench.row(features, f"{steps:,}", fit, plain, f"{plain / fit:.2f}x", f"{wide / fit:.2f}x")


def batch(bench):
    columns = "jaxcomp", "fastersom", "Ratio", "Error: ours, fastersom's", "Ratio: predict", "Ratio: both errors"
    bench.table("Batch map, seconds for 10 epochs", "Data, map", *columns)
    for rows, features, side in bench.size(BATCH, [(2000, 3, 5)]):
        batch_row(bench, f"{rows:,} x {features}", clustered(rows, features), side)
    if not bench.small and (path := bench.data("tables/letter.csv")):
        batch_row(
            bench,
            "letter, 20,000 x 16",
            np.loadtxt(path, np.float32, delimiter=",", skiprows=1, usecols=range(1, 17)),
            30,
        )


def batch_row(bench, name, x, side):
    """Both start from the same rows and follow fastersom's default radii."""
    import fastersom

    start = x[np.random.default_rng(0).choice(len(x), side**2, replace=False)]
    first = side / 4
    last = min(first / 10, 1)
    model = jc.BatchSOM((side, side), jc.Exponential(first, first * (last / first) ** 0.9), 10, start=start)
    repeats = 3 if side < 100 else 1

    def peer(batch_size, epochs=10):
        return fastersom.SOM(side, side, epochs, first, last, start, batch_size=batch_size, device="cpu").fit(x)

    batch_size = min((256, 1024, 8192), key=lambda size: bench.seconds(lambda: peer(size, 0), 1, warm=False)[0])
    theirs, som = bench.seconds(lambda: peer(batch_size), repeats, warm=False)
    ours, run = bench.seconds(lambda: jc.fit(model, x), repeats)
    scored = dataclasses.replace(model, epochs=0, start=run.state.weights)
    pairs = [
        (lambda: som.predict(x), lambda: run.predict(x)),
        (lambda: (som.quantization_error(x), som.topographic_error(x)), lambda: jc.fit(scored, x)),
    ]
    ratios = [ratio(bench.seconds(one, repeats, warm=False)[0], bench.seconds(other)[0]) for one, other in pairs]
    errors = f"{run.metrics['quantization_error']:.4g}, {error(som.weights_, x):.4g}"
    bench.row(f"{name}, {side}x{side}", ours, theirs, ratio(theirs, ours), errors, *ratios)


def variants(bench):
    columns = "Hexagonal", "Wrapped", "Cosine", "Weighted", "10% missing"
    bench.table("Time of each variant over the plain map's", "Model, data", *columns)
    cases = [
        (jc.SOM((20, 20), steps=50_000), 5000, 16),
        (jc.SOM((20, 20), steps=2_000), 2000, 784),
        (jc.BatchSOM((30, 30), epochs=10), 20_000, 34),
        (jc.BatchSOM((30, 30), epochs=10), 60_000, 34),
    ]
    for model, rows, features in bench.size(cases, [(jc.SOM((4, 4), steps=100), 200, 2)]):
        variants_row(bench, model, clustered(rows, features))


def variants_row(bench, model, x):
    def seconds(x, weight=None, **fields):
        varied = dataclasses.replace(model, **fields)
        return bench.seconds(lambda: jc.fit(varied, x, sample_weight=weight), 1)[0]

    rng, plain = np.random.default_rng(0), seconds(x)
    times = [seconds(x, **fields) for fields in ({"lattice": "hex"}, {"wrap": True}, {"distance": "cosine"})]
    times += [seconds(x, rng.random(len(x))), seconds(np.where(rng.random(x.shape) < 0.1, np.nan, x))]
    name = f"{type(model).__name__} {model.shape[0]}x{model.shape[1]}, {len(x):,} x {x.shape[1]}"
    bench.row(name, *(ratio(time, plain) for time in times))


FIRST_CALL = """
import time, numpy as np, jaxcomp as jc
x, times = np.random.default_rng(0).random((5000, {features})), []
fit, model = jc.fit, jc.{model}  # The imports happen here.
for _ in range(2):
    began = time.perf_counter()
    fit(model, x)
    times.append(time.perf_counter() - began)
print(times[0] - times[1])
"""

PEAK_MEMORY = """
import numpy as np, jaxcomp as jc
fit, model = jc.fit, jc.BatchSOM(({side}, {side}), epochs=1)
x = np.random.default_rng(0).standard_normal(({rows}, 32), np.float32)
before = peak()
fit(model, x)
print((peak() - before) / 1e9)
"""


def first_call(bench):
    bench.table("Seconds that a first call adds", "Model", "Features", "Seconds")
    for model, features in bench.size([("SOM((10, 10))", 2), ("SOM((20, 20))", 16), ("BatchSOM((10, 10))", 16)], []):
        bench.row(model, features, float(in_new_process(FIRST_CALL.format(model=model, features=features))))


def memory(bench):
    rows, side = bench.size((1_000_000, 100), (2000, 5))
    bench.table("Peak memory beyond the data", "Data, map", "GB")
    bench.row(f"{rows:,} x 32, {side}x{side}", float(in_new_process(PEAK_MEMORY.format(rows=rows, side=side))))


def main(bench):
    warnings.filterwarnings("ignore", module="minisom")
    for part in (online, sweep, own_rule, plain_jax, batch, variants, first_call, memory):
        if bench.wants(part.__name__):
            part(bench)
