import jax
import numpy as np
import pytest

import jaxcomp as jc
from jaxcomp.data import encoding

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(100, 1, (600, 3))
MODEL = jc.BatchSOM(shape=(3, 4), epochs=4, start=X[:12])


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(encoding, "PART_ROWS", 100)


def test_a_mapped_file_gives_the_result_of_an_array(tmp_path):
    x, weight = X.copy(), RANDOM.integers(0, 4, 600) * np.arange(600)
    x[250:400:3, 1], x[400:500], weight[100:200] = np.nan, np.nan, 0
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    options = {"labels": RANDOM.integers(0, 3, 600), "sample_weight": weight}
    with jax.enable_x64(True):
        assert MODEL.prepare(mapped).data.x.shape == (100, 3)
        streamed, whole = jc.fit(MODEL, mapped, **options), jc.fit(MODEL, x, **options)
        np.testing.assert_array_equal(streamed.predict(mapped), whole.predict(x))
    np.testing.assert_allclose(streamed.state.weights, whole.state.weights, rtol=1e-12)
    assert streamed.metrics == pytest.approx(whole.metrics)
    np.testing.assert_array_equal(streamed.details["class_hits"], whole.details["class_hits"])
    merged, exact = streamed.details["distance_quantiles"], whole.details["distance_quantiles"]
    assert (exact[:-2] - 1e-9 <= merged[1:-1]).all() and (merged[1:-1] <= exact[2:] + 1e-9).all()


def test_a_fault_is_reported_with_its_row_in_the_whole():
    x = X.copy()
    x[451, 2] = np.inf
    with pytest.raises(ValueError, match="row 451, column 2"):
        jc.fit(MODEL, x, stream=True)


def test_other_models_refuse_to_stream():
    with pytest.raises(ValueError, match="SOM cannot stream"):
        jc.fit(jc.SOM(), X, stream=True)
