"""Timing shared by the benchmarks. Each of them is a module with `main(bench)`; `run.py` calls them."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from jaxcomp.host.machine import cores

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# Linux only. Unlike ru_maxrss, VmHWM does not start from the parent process's peak.
_PEAK = """
import pathlib
def peak():
    status = pathlib.Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 if status.exists() else float("nan")
"""


class Bench:
    """The flags of one benchmark command, and its table. With `small`, sizes are tiny and the ratios mean little."""

    def __init__(self, small=False, data=None, only=None):
        self.small, self._data, self._only = small, data, only

    def size(self, full, small):
        return small if self.small else full

    def wants(self, part):
        """Whether `--only` asks for this part of a benchmark."""
        return not self._only or part in self._only

    def data(self, name):
        """The path of a public file, or None after saying that its rows are left out."""
        if self._data and Path(self._data, name).exists():
            return Path(self._data, name)
        print(f"Left out: needs {name} under --data or JAXCOMP_DATA.")
        return None

    def seconds(self, call, repeats=3, warm=True):
        """The median time of `call()` and its last result, after one call that is not timed."""
        if warm:
            call()
        times = []
        for _ in range(self.size(repeats, 1)):
            began = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - began)
        return statistics.median(times), result

    def table(self, title, *columns):
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def row(self, *cells):
        print(f"| {' | '.join(map(_cell, cells))} |", flush=True)


def ratio(peer_seconds, our_seconds):
    return f"{peer_seconds / our_seconds:.1f}x"


def seconds_on_all_cores(function, items):
    """The time and results of a peer looping over `items` with a process on each core, each warmed up on the first.

    `function` must be importable, since the processes are started afresh.
    """
    context = multiprocessing.get_context("spawn")
    ready = context.Barrier(cores() + 1)
    with mock.patch.dict(os.environ, _ONE_THREAD), context.Pool(cores(), _warm_up, (function, items[0], ready)) as pool:
        ready.wait()
        began = time.perf_counter()
        results = pool.map(function, items)
        return time.perf_counter() - began, results


def in_new_process(code):
    """What `code` prints in a fresh interpreter: for first calls, and for the bytes of `peak()` memory."""
    command = [sys.executable, "-c", _PEAK + code]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def _warm_up(function, item, ready):
    try:
        function(item)
    finally:
        ready.wait()


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value)
