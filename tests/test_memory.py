"""Memory suits the job."""

import tracemalloc

import jax
import numpy as np
import pandas as pd
import pytest

import jaxcomp as jc
from jaxcomp.data.dataset import Dataset
from jaxcomp.host import machine

FRAME = pd.DataFrame({"town": [f"town {row % 1000}" for row in range(20_000)], "x": np.arange(20_000.0)})
INDICATOR_BYTES = 4 * 1000 * len(FRAME)


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scale", [False, True])
def test_a_text_column_takes_one_float32_copy_of_its_indicators(scale):
    assert peak_of(Dataset(FRAME, scale=scale).table) < 1.3 * INDICATOR_BYTES


def test_indicators_that_do_not_fit_are_refused_before_they_are_made(monkeypatch):
    def refused():
        with pytest.raises(ValueError, match="GB of memory"):
            jc.fit(jc.SOM(), FRAME)

    monkeypatch.setattr(machine, "memory", lambda: INDICATOR_BYTES // 2)
    assert peak_of(refused) < INDICATOR_BYTES / 10


@pytest.mark.parametrize(
    "model", [jc.HybridRBF(16, "classification", solver="lms"), jc.GradientRBF(16, "classification")]
)
def test_many_classes_need_no_array_of_rows_by_classes(model):
    rows, classes = 100_000, 2000
    model, data, *_ = model.prepare((np.random.default_rng(0).random((rows, 2)), np.arange(rows) % classes))
    with jax.default_device(jax.devices("cpu")[0]):
        whole = jax.jit(lambda data: model.measure(jc.train(model, data, jax.random.key(0)), data))
        assert whole.lower(jax.device_get(data)).compile().memory_analysis().temp_size_in_bytes < rows * classes / 4
