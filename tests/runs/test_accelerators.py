"""How a sweep is planned for an accelerator."""

from unittest import mock

import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.core import device
from jaxcomp.data.dataset import Dataset
from jaxcomp.runs import devices, placement
from jaxcomp.runs.batches import form_batches
from jaxcomp.runs.jobs import Planner

X = np.random.default_rng(0).random((20_000, 16))


def jobs_of(model, data, count):
    planner = Planner(model, data, Dataset(None), {})
    return [planner.job({"seed": seed}) for seed in range(count)]


def test_a_batch_narrows_until_its_compiled_code_fits():
    """Each run's scores are far larger than its state and its data."""
    budget = 2**29
    with mock.patch.object(device, "platform", return_value="gpu"):
        jobs = jobs_of(jc.BatchSOM((20, 20), start="samples"), X[:, :8], 8)
        with mock.patch.object(devices, "device_memory", return_value=4 * budget):
            batch = form_batches(jobs, jobs, len(jobs))[0]
            unchecked = devices.batch_width(len(jobs), batch.group.size, lambda width: 0)
        assert 1 < batch.width < unchecked and batch.bytes_needed() <= budget


@pytest.mark.parametrize(
    ("model", "data", "count", "expected"),
    [
        (jc.SOM((20, 20)), X, 1, False),
        (jc.SOM((20, 20)), X, 2048, True),
        (jc.BatchSOM((20, 20)), X[:500], 1, False),
        (jc.BatchSOM((20, 20)), X, 1, True),
        (jc.TSPRing(), X[:500, :2], 2048, False),
    ],
)
def test_an_accelerator_gets_only_large_steps(model, data, count, expected):
    with mock.patch.object(placement, "cores", return_value=16):
        assert placement.fills_an_accelerator(jobs_of(model, data, count)) == expected


def test_a_small_sweep_moves_to_the_cpu_and_says_so():
    model, points = jc.SOM((3, 3), steps=50), jc.grid(rate=[0.1, 0.2], seed=range(2))
    with jax.default_device(device.cpu_device()):
        expected = jc.sweep(model, X[:50], points, validation=X[50:70])
    with jax.default_device(None), mock.patch.object(placement, "on_cpu", return_value=False):
        runs = jc.sweep(model, X[:50], points, validation=X[50:70])
    assert runs.table.equals(expected.table)
    assert runs[0].provenance["device"].startswith("cpu")
