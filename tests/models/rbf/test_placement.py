import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

import jaxcomp as jc
from jaxcomp.fast import rbf
from tests.models.rbf.cases import X, Y


def test_the_classical_width_on_distinct_rows():
    x = np.tile(X[:6], (10, 1))
    state = jc.fit(jc.PseudoInverseRBF(6, width_scale=1), (x, Y), scale=False).state
    np.testing.assert_allclose(np.sort(state.centers, axis=0), np.sort(X[:6], axis=0), atol=1e-6)
    np.testing.assert_allclose(state.widths, pdist(X[:6]).max() / 12**0.5, rtol=1e-6)


@pytest.mark.parametrize(("kmeans", "tolerance"), [("batch", 1e-5), ("adaptive", 0.3)])
def test_centers_are_their_rows_means_and_widths_their_neighbors_distances(kmeans, tolerance):
    state = jc.fit(jc.HybridRBF(6, kmeans=kmeans, epochs=50, width_scale=2), (X, Y), scale=False).state
    nearest = cdist(X, state.centers).argmin(1)
    np.testing.assert_allclose(state.centers, [X[nearest == unit].mean(0) for unit in range(6)], atol=tolerance)
    two_nearest = np.sort(cdist(state.centers, state.centers))[:, 1:3]
    np.testing.assert_allclose(state.widths, 2 * np.sqrt(np.mean(two_nearest**2, axis=1)), rtol=1e-5)


def test_more_centers_than_distinct_rows():
    run = jc.fit(jc.HybridRBF(3), ([0, 0, 0, 1], [1, 1, 1, 2]))
    assert np.isfinite(run.state.centers).all() and (run.state.widths > 0).all()
    np.testing.assert_allclose(run.predict([0, 1]), [1, 2], atol=1e-3)


def test_centers_from_a_trained_map():
    som = jc.fit(jc.SOM(shape=(2, 3), steps=0), X + 100)
    np.testing.assert_allclose(jc.fit(jc.HybridRBF(som), (X + 100, Y)).state.centers, som.state.weights, atol=1e-6)


def test_a_sweep_runs_k_means_once_for_each_seed(monkeypatch):
    calls, init = [], rbf._compiled_init
    monkeypatch.setattr(rbf, "_compiled_init", lambda *arguments: calls.append(1) or init(*arguments))
    runs = jc.sweep(jc.HybridRBF(6), (X, Y), jc.grid(width_scale=[1, 2], ridge=[0, 1], seed=[0, 1]))
    assert len(calls) == 2
    assert runs[7].metrics == jc.fit(jc.HybridRBF(6, width_scale=2, ridge=1), (X, Y), seed=1).metrics
