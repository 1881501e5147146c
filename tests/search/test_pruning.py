import gc

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.spatial.distance import cdist

import jaxcomp as jc
from jaxcomp.host import memo, pages
from jaxcomp.search import pruning


@pytest.fixture(autouse=True, scope="module")
def small_work_is_pruned():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pruning, "_LEAST_WORK", 0)
        yield


def clusters(rng, count, spread):
    centers = spread * np.random.default_rng(0).normal(size=(12, 20))
    return np.float32(centers[rng.integers(12, size=count)] + rng.normal(size=(count, 20)))


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.sampled_from([4, 300]))
def test_it_finds_the_true_two_best_units(seed, spread):
    rng = np.random.default_rng(seed)
    x, weights = clusters(rng, 3000, spread), clusters(rng, 200, spread)
    x[:5], weights[:20] = 5 * x[:5], (weights[:20] + weights[20:40]) / 2
    found = pruning.pruned_two_nearest(weights, jnp.asarray(x))
    true = cdist(x, weights)
    np.testing.assert_allclose(
        np.take_along_axis(true, found.units, 1), np.sort(true)[:, :2], rtol=2e-2 if spread > 4 else 1e-4
    )
    np.testing.assert_allclose(found.distances, np.take_along_axis(true, found.units, 1), rtol=1e-5)


def test_shapeless_data_is_left_to_the_plain_search_and_its_cells_go_with_it():
    rng = np.random.default_rng(0)
    x = jnp.asarray(clusters(rng, 3000, 0))
    key = id(x)
    assert pruning.pruned_two_nearest(clusters(rng, 200, 0), x) is None and key in memo._memos
    del x
    gc.collect()
    assert key not in memo._memos


def test_a_pruned_batch_map_is_the_plain_one(monkeypatch):
    monkeypatch.setattr(pages, "_MOST_PAGE_ROWS", 960)
    rng = np.random.default_rng(0)
    x, weight = clusters(rng, 3000, 4), rng.random(3000)
    model = jc.BatchSOM((10, 20), 0.5, 2, start=x[:200])
    before = pruning._sums._cache_size()
    pruned = jc.fit(model, x, sample_weight=weight)
    assert pruning._sums._cache_size() > before
    monkeypatch.setattr(pruning, "_LEAST_WORK", np.inf)
    plain = jc.fit(model, x, sample_weight=weight)
    np.testing.assert_allclose(pruned.state.weights, plain.state.weights, atol=1e-4)
    assert pruned.metrics == pytest.approx(plain.metrics, rel=1e-4)
