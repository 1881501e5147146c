import itertools
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.runs.checkpoints import only_writer
from tests.runs.long_sweep import long_sweep, streamed_map
from tests.runs.toy import ONES, ROWS, MeanState, RunningMean

TYPES = (RunningMean, MeanState)


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "checkpoint.npz"


@pytest.fixture
def launch(tmp_path, checkpoint):
    started = []

    def start(*cluster, result="result.npz", **environment):
        words = [sys.executable, "-m", "tests.runs.long_sweep", tmp_path / result, checkpoint, *map(str, cluster)]
        root, environment = Path(__file__).parents[2], os.environ | {"PAUSE": "0.01"} | environment
        started.append(subprocess.Popen(words, cwd=root, env=environment, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def wait_for_a_write(path, process):
    def stamp():
        return path.stat().st_mtime_ns if path.exists() else None

    before, deadline = stamp(), time.monotonic() + 120
    while stamp() == before:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_same(runs, expected):
    pd.testing.assert_frame_equal(runs.table, expected.table, check_exact=True)
    pd.testing.assert_frame_equal(runs.history, expected.history, check_exact=True)
    np.testing.assert_array_equal([run.state.mean for run in runs], [run.state.mean for run in expected])


def assert_as_on_one_device(result):
    assert_same(jc.load(result, TYPES), long_sweep())
    split, whole = jc.load(f"{result}.map"), streamed_map()
    np.testing.assert_allclose(split.state.weights, whole.state.weights, rtol=1e-6)
    assert split.metrics == pytest.approx(whole.metrics)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_killed_processes_end_with_the_bits_of_an_unbroken_one(launch, checkpoint):
    moments = random.Random(0)
    for ending in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        process = launch(PAUSE="0.3")
        wait_for_a_write(checkpoint, process)
        time.sleep(moments.uniform(0, 0.7))
        process.send_signal(ending)
        assert process.wait(60) != 0
        assert len(jc.load(checkpoint, TYPES)) < 6
    assert_same(long_sweep(checkpoint=checkpoint), long_sweep())


def test_several_devices_give_the_table_of_one(launch, tmp_path):
    process = launch(JAX_NUM_CPU_DEVICES="4")
    assert process.wait(120) == 0, process.stderr.read()
    assert_as_on_one_device(tmp_path / "result.npz")


@pytest.mark.skipif(
    not socket.gethostbyname(socket.gethostname()).startswith("127."),
    reason="JAX's CPU collectives listen on the host name's address, which is not loopback here",
)
def test_two_processes_survive_a_death_and_give_the_table_of_one(launch, checkpoint, tmp_path):
    port = free_port()
    first, second = launch(port, 0, PAUSE="0.3"), launch(port, 1, PAUSE="0.3")
    wait_for_a_write(checkpoint, first)
    second.kill()
    assert first.wait(60) != 0
    assert "another process has died" in first.stderr.read()

    port = free_port()
    for rank, process in enumerate([launch(port, rank, result=f"{rank}.npz") for rank in range(2)]):
        assert process.wait(120) == 0, process.stderr.read()
        assert_as_on_one_device(tmp_path / f"{rank}.npz")


@pytest.mark.parametrize("until", [0, 1000, 1500])
def test_a_stopped_sweep_goes_on(checkpoint, until):
    assert set(long_sweep(until=until, checkpoint=checkpoint).table.status) == {"stopped"}
    assert_same(long_sweep(checkpoint=checkpoint), long_sweep())


def test_a_full_disk_loses_nothing_saved(checkpoint, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    long_sweep(until=3000, checkpoint=checkpoint)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        long_sweep(checkpoint=checkpoint)
    assert_same(long_sweep(checkpoint=checkpoint), long_sweep())


@pytest.mark.parametrize("failing_call", [3, 10, 13])
def test_halving_resumes(checkpoint, failing_call):
    calls = itertools.count(1)

    def flaky(run, x):
        return 1 / (next(calls) - failing_call) * 0 + 1

    def halved(**options):
        points = jc.grid(rate=np.linspace(0.001, 0.008, 8))
        return jc.sweep(RunningMean(steps=160, stride=8), ONES, points, halving=True, metrics={"one": flaky}, **options)

    with pytest.raises(ZeroDivisionError):
        halved(checkpoint=checkpoint)
    assert_same(halved(checkpoint=checkpoint), halved())


@pytest.mark.parametrize("made_by", ["checkpoint", "save"])
def test_more_points_extend_a_sweep_without_repeating_it(checkpoint, made_by):
    scored = mock.Mock(return_value=0)
    options = {"metrics": {"order": lambda run, x: scored(run.seed)}}
    if made_by == "save":
        jc.sweep(RunningMean, ROWS, jc.grid(seed=[0, 1]), **options).save(checkpoint)
    else:
        jc.sweep(RunningMean, ROWS, jc.grid(seed=[0, 1]), checkpoint=checkpoint, **options)
    runs = jc.sweep(RunningMean, ROWS, jc.grid(seed=[2, 1]), checkpoint=checkpoint, **options)
    assert sorted(call.args[0] for call in scored.call_args_list) == [0, 1, 2]
    assert list(runs.table.seed) == [2, 1]
    assert sorted(jc.load(checkpoint, TYPES).table.seed) == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (RunningMean(0.2), ROWS, {}, "rate was 0.1, and is now 0.2"),
        (RunningMean(0.2), ROWS, {"seed": 5}, "rate was 0.1"),
        (RunningMean(), ROWS + 1e-9, {}, "other data"),
        (RunningMean(), ROWS, {"validation": ROWS}, "other validation"),
        (RunningMean(), ROWS, {"every": 5}, "every was None"),
        (RunningMean(), ROWS, {"until": 5}, "reached step 100"),
    ],
)
def test_another_call_is_refused_and_changes_nothing(checkpoint, model, data, options, message):
    jc.fit(RunningMean(), ROWS, checkpoint=checkpoint)
    before = checkpoint.read_bytes()
    with pytest.raises(ValueError, match=message):
        jc.fit(model, data, checkpoint=checkpoint, **options)
    assert checkpoint.read_bytes() == before


def test_another_precision_is_refused(checkpoint):
    jc.fit(RunningMean(), ROWS, checkpoint=checkpoint, until=50)
    with jax.enable_x64(True), pytest.raises(ValueError, match="other precision"):
        jc.fit(RunningMean(), ROWS, checkpoint=checkpoint)


def test_a_second_writer_and_a_foreign_file_are_refused(checkpoint):
    with only_writer(checkpoint), pytest.raises(ValueError, match="another process"):
        jc.fit(RunningMean(), ROWS, checkpoint=checkpoint)
    checkpoint.write_text("notes")
    with pytest.raises(ValueError, match="not a jaxcomp file"):
        jc.fit(RunningMean(), ROWS, checkpoint=checkpoint)
    assert checkpoint.read_text() == "notes"
