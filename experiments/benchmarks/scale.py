"""The driver itself: checkpoints, many small runs, halving, two processes, and a file larger than its memory."""

import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from harness import in_new_process

import jaxcomp as jc


def clusters(rows, features, seed=0):
    random = np.random.default_rng(seed)
    centers = np.random.default_rng(0).normal(0, 3, (12, features)).astype(np.float32)
    return centers[random.integers(0, 12, rows)] + random.standard_normal((rows, features), np.float32)


def main(bench):
    bench.table("The driver", "Work", "Seconds", "Compared with", "Seconds", "Ratio")
    for part in (checkpoints, many_runs, halving, processes, streaming):
        if bench.wants(part.__name__):
            part(bench)


def compare(bench, work, seconds, other, other_seconds):
    bench.row(work, seconds, other, other_seconds, f"{seconds / other_seconds:.2f}")


def checkpoints(bench):
    x, steps = clusters(5000, 16), bench.size(300_000, 2000)
    som, points = jc.SOM(shape=(20, 20), steps=steps), jc.grid(seed=range(32))
    jc.sweep(som, x, points, until=100)
    plain = bench.seconds(lambda: jc.sweep(som, x, points), 1, warm=False)[0]
    with tempfile.TemporaryDirectory() as folder:
        options = {"checkpoint": Path(folder, "maps.npz"), "every": steps // 3}
        kept = bench.seconds(lambda: jc.sweep(som, x, points, **options), 1, warm=False)[0]
    compare(bench, "32 long maps, with a checkpoint and 4 history rows each", kept, "neither", plain)


def many_runs(bench):
    x, count = clusters(500, 3), bench.size(1000, 10)
    som = jc.SOM(shape=(10, 10), steps=5000)

    def points(count):
        return jc.grid(rate=np.linspace(0.05, 0.5, count // 10), seed=range(10))

    few = bench.seconds(lambda: jc.sweep(som, x, points(count)).table, 1)[0]
    many = bench.seconds(lambda: jc.sweep(som, x, points(10 * count)).table, 1, warm=False)[0]
    compare(bench, f"{10 * count:,} small maps", many, f"{count:,} of them", few)

    @jc.pytree
    class Idle(jc.SOM):
        """The same arrays pass through the driver, but nothing is trained or measured."""

        def advance(self, state, key, data, start, stop):
            return state

        def measure(self, state, data):
            return dict.fromkeys(self.goals, 0.0)

    idle = Idle(shape=som.shape, steps=som.steps)
    jc.sweep(idle, x, points(10))
    driver = bench.seconds(lambda: jc.sweep(idle, x, points(10 * count)).table, 1, warm=False)[0]
    compare(bench, "The driver's part: the same with training and scoring left out", driver, "the whole", many)


def halving(bench):
    x, random = clusters(2000, 16), np.random.default_rng(0)
    som = jc.SOM(shape=(20, 20), steps=bench.size(40_000, 1000))
    settings = np.exp(random.uniform(np.log([0.002, 0.5]), np.log([0.5, 5]), (bench.size(256, 16), 2)))
    points = [{"rate": rate, "radius": radius} for rate, radius in settings]
    jc.sweep(som, x, points, until=100)
    full_seconds, full = bench.seconds(lambda: jc.sweep(som, x, points), warm=False)
    seconds, halved = bench.seconds(lambda: jc.sweep(som, x, points, halving=True), warm=False)
    place = [run.labels for run in full.ranked()].index(halved.best().labels) + 1
    compare(
        bench, f"Halving {len(points)} maps; its pick is number {place} of all", seconds, "no halving", full_seconds
    )


WORKER = """
import os, sys, time
rank, count, port, steps = map(int, sys.argv[1:])
os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
import jax, numpy as np, jaxcomp as jc
if count > 1:
    jax.distributed.initialize(f"127.0.0.1:{port}", count, rank, coordinator_bind_address=f"127.0.0.1:{port}")
x, som = np.random.default_rng(0).normal(size=(2000, 16)), jc.SOM(shape=(20, 20), steps=steps)
jc.sweep(som, x, jc.grid(seed=range(64)), until=100)
began = time.perf_counter()
jc.sweep(som, x, jc.grid(seed=range(64)))
print(time.perf_counter() - began)
"""


def processes(bench):
    if sys.platform != "linux" or jax.default_backend() != "cpu":
        return

    def seconds(count):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        commands = [
            [sys.executable, "-c", WORKER, *map(str, (rank, count, port, bench.size(50_000, 100)))]
            for rank in range(count)
        ]
        workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
        return max(float(worker.communicate()[0].split()[-1]) for worker in workers)

    compare(bench, "64 maps, one process on one core", seconds(1), "two processes on a core each", seconds(2))


READER = """
import pathlib, threading, time, numpy as np, jaxcomp as jc
peak = 0
def watch():
    global peak
    while True:
        peak = max(peak, int(pathlib.Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]))
        time.sleep(0.05)
threading.Thread(target=watch, daemon=True).start()
x = np.load({path!r}, mmap_mode={mode!r})
began = time.perf_counter()
jc.fit(jc.BatchSOM(shape=(20, 20), epochs=3), x)
print(time.perf_counter() - began, peak / 1e6)
"""


def streaming(bench):
    if sys.platform != "linux":
        return
    part, features = bench.size(250_000, 1000), 250
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.npy"))
        file, rows = np.lib.format.open_memmap(path, "w+", np.float32, (16 * part, features)), clusters(part, features)
        for index in range(16):
            file[index * part : (index + 1) * part] = rows + index / 16
        file.flush()
        (mapped, private), (loaded, whole) = (
            map(float, in_new_process(READER.format(path=path, mode=mode)).split()) for mode in ("r", None)
        )
    work = f"BatchSOM on a mapped {file.nbytes / 1e9:.1f} GB file, in {private:.2f} GB of private memory"
    compare(bench, work, mapped, f"loaded, in {whole:.1f} GB", loaded)
