"""A sweep in a process of its own: `python -m tests.runs.long_sweep RESULT [CHECKPOINT [PORT RANK]]`."""

import os
import signal
import sys
import time
from unittest import mock

import jax

import jaxcomp as jc
from jaxcomp.data import encoding
from jaxcomp.runs.checkpoints import Interval
from tests.runs.toy import ROWS, RunningMean


def long_sweep(**options):
    """Slowed by a sleeping metric instead of more steps, so that it lasts as long on any machine."""
    metrics = {"pause": lambda run, x: time.sleep(float(os.environ.get("PAUSE", 0))) or 0}
    points = jc.grid(rate=[1e-4, jc.Linear(1e-3, 0)], seed=range(3))
    return jc.sweep(RunningMean(steps=20_000, stride=64), ROWS, points, every=1000, metrics=metrics, **options)


def streamed_map():
    with mock.patch.object(encoding, "PART_ROWS", 10):
        return jc.fit(jc.BatchSOM(shape=4, epochs=3), ROWS, stream=True)


if __name__ == "__main__":
    result, checkpoint, *cluster = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs inherit an ignored one.
    Interval.shortest = 0.05
    if cluster:
        port, rank = cluster
        jax.distributed.initialize(
            f"127.0.0.1:{port}",
            num_processes=2,
            process_id=int(rank),
            coordinator_bind_address=f"127.0.0.1:{port}",
            heartbeat_timeout_seconds=10,
        )
    long_sweep(checkpoint=checkpoint).save(result)
    streamed_map().save(f"{result}.map")
