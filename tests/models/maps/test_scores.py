import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

import jaxcomp as jc
from jaxcomp.core.lattice import Lattice


def scored(shape, weights, x, labels=None, **fields):
    return jc.fit(jc.BatchSOM(shape, 1.0, 0, start=weights, **fields), np.array(x, float), labels=labels)


def shortest_paths(lattice, diagonal, weights):
    first, second = lattice.edges(diagonal).T
    lengths = np.linalg.norm(weights[first] - weights[second], axis=1)
    return dijkstra(coo_array((lengths, (first, second)), (lattice.units,) * 2), directed=False)


def test_a_folded_chain():
    metrics = scored(3, [0, 10, 1], [0.4]).metrics
    assert metrics["quantization_error"] == pytest.approx(0.4) and metrics["topographic_error"] == 1
    assert metrics["combined_error"] == pytest.approx(0.4 + 10 + 9) and metrics["dead_units"] == 2


@pytest.mark.parametrize(("neighbors", "error", "path"), [(8, 0, 1), (4, 1, 19)])
def test_a_diagonal_is_adjacent_only_with_8_neighbors(neighbors, error, path):
    metrics = scored((2, 2), [[0, 10], [20, 1]], [0.4], neighbors=neighbors).metrics
    assert (metrics["topographic_error"], metrics["combined_error"]) == pytest.approx((error, 0.4 + path))


def test_one_unit():
    metrics = scored(1, [[0, 0]], [[3, 4], [0, 0]]).metrics
    assert [metrics[f"{kind}_error"] for kind in ("quantization", "topographic", "combined")] == [2.5, 0, 2.5]


def test_rows_without_a_value_or_a_label_are_not_counted():
    run = scored(3, [0, 10, 20], [1, 2, 3, np.nan, 11, 12], ["a", "a", "b", "b", "b", None])
    assert run.details["hits"].tolist() == [3, 2, 0] and run.details["class_hits"].tolist() == [[2, 1], [0, 1], [0, 0]]
    assert (run.metrics["quantization_error"], run.metrics["purity"]) == pytest.approx((1.8, 0.75))
    np.testing.assert_allclose(run.details["distance_quantiles"][[0, 500, 1000]], [1, 2, 3], rtol=1e-6)


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_scores_match_their_definitions(seed, missing):
    rng = np.random.default_rng(seed)
    x, weights, lattice = rng.normal(size=(60, 3)), rng.normal(size=(20, 3)), Lattice.of((4, 5))
    x[:, 1:][rng.random((60, 2)) < 0.2 * missing] = np.nan
    squared = np.nanmean((x[:, None] - weights) ** 2, axis=2) * 3
    first, second = np.argsort(squared, axis=1)[:, :2].T
    offsets = lattice.indices[first, None] - lattice.indices
    error = np.sqrt(squared.min(1)).mean()
    assert scored((4, 5), weights, x).metrics == pytest.approx(
        {
            "quantization_error": error,
            "topographic_error": (np.abs(offsets[np.arange(60), second]).max(1) > 1).mean(),
            "combined_error": error + shortest_paths(lattice, True, weights)[first, second].mean(),
            "distortion": (np.exp(-(offsets**2).sum(2) / 2) * squared).sum(1).mean(),
            "dead_units": 20 - len(set(first)),
        },
        rel=1e-4,
    )
