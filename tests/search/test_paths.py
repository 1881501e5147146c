import functools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st

from jaxcomp.core import device
from jaxcomp.core.lattice import Lattice
from jaxcomp.search import paths
from tests.compiled import copies_in_inner_loops
from tests.models.maps.test_scores import shortest_paths

LATTICES = [Lattice.of((40, 10), "hex"), Lattice.of((40, 10), "hex", True), Lattice.of((20, 5, 4))]


@functools.partial(jax.jit, static_argnums=0)
def lengths_on(platform, weights, neighbors, first, second):
    pairs = paths.Pairs.of(neighbors, first, second)
    with mock.patch.object(device, "platform", return_value=platform):
        return paths.path_lengths(paths.edge_lengths(weights, neighbors, "euclidean"), neighbors, pairs), pairs.apart


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@given(st.sampled_from(LATTICES), st.integers(0, 2**32 - 1), st.sampled_from([3, 25, 400]), st.sampled_from([1, 3000]))
def test_paths_match_dijkstra(platform, lattice, seed, span, pairs):
    rng = np.random.default_rng(seed)
    weights = np.float32(np.exp(3 * rng.normal(size=(400, 2))))
    first = rng.integers(0, 400, pairs)
    second = np.minimum(first + rng.integers(0, span, pairs), 399)
    lengths, apart = lengths_on(platform, weights, lattice.neighbors()[0], first, second)
    np.testing.assert_allclose(lengths, shortest_paths(lattice, False, weights)[first, second], rtol=1e-5)
    np.testing.assert_array_equal(apart, ~lattice.adjacent(first, second) & (first != second))


def test_the_gradient_of_the_total_length_matches_differences_of_dijkstra():
    rng, lattice = np.random.default_rng(0), Lattice.of((15, 20))
    weights, direction, shares = rng.normal(size=(300, 3)), rng.normal(size=(300, 3)), rng.random(500)
    (first, second), neighbors = rng.integers(0, 300, (2, 500), np.int32), jnp.asarray(lattice.neighbors(True)[0])

    def total(weights):
        edges = paths.edge_lengths(weights, neighbors, "euclidean")
        return paths.total_path_length(edges, neighbors, paths.Pairs.of(neighbors, first, second), jnp.asarray(shares))

    up, down = (shortest_paths(lattice, True, weights + step * direction)[first, second] for step in (1e-7, -1e-7))
    with jax.enable_x64(True):
        slope = np.vdot(jax.jit(jax.grad(total))(weights), direction)
    assert slope == pytest.approx((up - down) @ shares / 2e-7, rel=1e-5)


def test_no_visit_to_a_unit_copies_all_path_lengths():
    neighbors, ends = np.zeros((10240, 8), np.int32), np.zeros(50, np.int32)
    search = lengths_on.lower("cpu", np.zeros((10240, 2)), neighbors, ends, ends)
    assert copies_in_inner_loops(search.compile(), "10240,128") == []
