import dataclasses
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st

import jaxcomp as jc
from jaxcomp.data.dataset import Dataset
from jaxcomp.fast import accelerated
from jaxcomp.host import pages
from jaxcomp.models.maps.prototypes import PrototypeState

X = np.random.default_rng(0).normal(size=(60, 3))
MODEL = jc.BatchSOM((4, 5), epochs=3)


def test_a_unit_with_no_rows_stays_where_it_is():
    model = jc.BatchSOM(3, radius=0, epochs=1)
    after = jax.jit(model.step)(PrototypeState(jnp.array([[0.0], [5], [10]])), jnp.array([[1.0], [9]]), 0)
    assert after.weights.ravel().tolist() == [1, 5, 9]


@given(st.integers(0, 2**32 - 1))
def test_a_weight_counts_as_so_many_copies(seed):
    copies = np.random.default_rng(seed).permutation(np.arange(len(X)) % 4)
    weighted = jc.fit(MODEL, X, sample_weight=copies, labels=X[:, 0] > 0)
    copied = jc.fit(MODEL, np.repeat(X, copies, axis=0), labels=np.repeat(X[:, 0] > 0, copies))
    np.testing.assert_allclose(weighted.state.weights, copied.state.weights, atol=1e-5)
    assert weighted.metrics == pytest.approx(copied.metrics, rel=1e-4)
    for name, values in copied.details.items():
        np.testing.assert_allclose(weighted.details[name], values, atol=1e-5)


def test_pages_add_up_to_one_plain_epoch(monkeypatch):
    """Hexagonal, wrapped, with a bubble, the caller's own distance, gaps and weights, all at once."""
    monkeypatch.setattr(pages, "_PAGE_VALUES", 1)
    rng = np.random.default_rng(0)
    x, start, weight = rng.normal(size=(250, 3)), rng.normal(size=(20, 3)), rng.random(250)
    x[::4, 1] = np.nan
    options = {"lattice": "hex", "wrap": True, "neighborhood": "bubble", "distance": lambda x, w: ((x - w) ** 4).sum()}
    model, rows, *_ = jc.BatchSOM((4, 5), 1.0, 1, start=start, **options).prepare(Dataset(x, sample_weight=weight))

    winners = np.nansum((x[:, None] - start) ** 4, axis=2).argmin(1)
    units = np.arange(20)[:, None]
    h = (model.layout.adjacent(*np.broadcast_arrays(units, winners)) | (units == winners)) * weight
    expected = h @ np.nan_to_num(x) / (h @ ~np.isnan(x))
    state = PrototypeState(model.start)
    np.testing.assert_allclose(accelerated(model, rows).advance(state, None, rows, 0, 1).weights, expected, atol=1e-5)
    np.testing.assert_allclose(jax.jit(jc.BatchSOM.step)(model, state, rows, 0).weights, expected, atol=1e-5)


def test_it_matches_fastersom():
    fastersom = pytest.importorskip("fastersom")
    x = X.astype(np.float32)
    peer = fastersom.SOM(4, 5, 3, 2.0, 0.5, init=x[:20], device="cpu").fit(x)
    # Its radius would reach the last value one epoch after the end.
    run = jc.fit(dataclasses.replace(MODEL, radius=jc.Exponential(2, 2 * 0.25 ** (2 / 3)), start=x[:20]), x)
    np.testing.assert_allclose(run.state.weights, peer.weights_, atol=1e-5)
    assert run.metrics["quantization_error"] == pytest.approx(peer.quantization_error(x), rel=1e-5)
    assert run.metrics["topographic_error"] == pytest.approx(peer.topographic_error(x))


def test_data_on_a_line_still_uses_both_axes_of_the_lattice():
    weights = jc.fit(MODEL, np.linspace(0, 1, 200)[:, None] * [1, 2, 3]).state.weights
    assert len(np.unique(weights[:, 0].round(5))) == 20


def test_large_data_needs_no_rows_by_units_array():
    """Such an array would take 2 GB."""
    x = np.random.default_rng(0).random((200_000, 4), np.float32)
    tracemalloc.start()
    run = jc.fit(jc.BatchSOM((50, 50), epochs=1), x)
    run.predict(x)
    on_host = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    epoch = jax.jit(jc.BatchSOM.step).lower(run.internal_model, run.internal_state, x, 0).compile()
    assert on_host < 1e8 and epoch.memory_analysis().temp_size_in_bytes < 1e8
    assert run.details["hits"].sum() == len(x)
