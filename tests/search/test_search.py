import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.spatial.distance import cdist

from jaxcomp.core.distances import distance_between
from jaxcomp.search.nearest import nearest, nearest_in_pages
from jaxcomp.search.winner import argmin, winner

SCIPY_NAMES = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock", "chebyshev": "chebyshev"}


def quartic(x, w):
    return ((x - w) ** 4).sum()


def oracle(x, weights, distance):
    """SciPy on the features that each row has."""
    table = []
    for row in x:
        kept = ~np.isnan(row)
        stretch = len(row) / kept.sum()
        if distance == "dot":
            table.append(-stretch * weights[:, kept] @ row[kept])
        else:
            factor = {"euclidean": stretch**0.5, "manhattan": stretch}.get(distance, 1)
            table.append(factor * cdist(row[None, kept], weights[:, kept], SCIPY_NAMES.get(distance, distance))[0])
    return np.array(table)


@pytest.mark.parametrize(
    ("distance", "features", "missing"),
    [
        ("euclidean", 3, True),
        ("euclidean", 43, False),
        ("euclidean", 9, True),
        ("cosine", 3, False),
        ("cosine", 9, False),
        ("cosine", 9, True),
        ("manhattan", 43, True),
        ("chebyshev", 9, False),
        ("dot", 9, True),
        (quartic, 3, True),
    ],
)
def test_the_two_best_live_units_match_scipy(distance, features, missing, platform):
    rng = np.random.default_rng(0)
    x, weights, live = rng.normal(size=(60, features)), rng.normal(size=(301, features)), rng.random(301) < 0.8
    x[:, 1:][rng.random((60, features - 1)) < 0.2 * missing] = np.nan
    table = np.where(live, oracle(x, weights, distance), np.inf)
    expected = np.argsort(table, axis=1)[:, :2]

    distances = np.take_along_axis(oracle(x, weights, "euclidean") if distance == "dot" else table, expected, 1)
    for search in (jax.jit(nearest, static_argnums=(2, 3)), nearest_in_pages):
        found = search(weights, x, 2, distance, live)
        np.testing.assert_array_equal(found.units, expected)
        np.testing.assert_allclose(found.distances, distances, rtol=1e-4, atol=1e-6)
    one_by_one = jax.jit(jax.vmap(lambda row: winner(jnp.asarray(weights), row, distance, live)))(x)
    np.testing.assert_array_equal(one_by_one, expected[:, 0])


compiled_argmin = jax.jit(argmin, static_argnames="signed")


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.sampled_from([2, 17, 403]), st.integers(0, 2**32 - 1), st.sampled_from([1, 3, 1000]))
def test_the_least_is_the_first_of_its_equals(size, seed, spread):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, spread, size) * rng.choice([-0.5, 0.5], size)
    assert compiled_argmin(values) == values.argmin()
    assert compiled_argmin(abs(values), signed=False) == abs(values).argmin()


def test_nan_still_gives_a_valid_place():
    assert 0 <= argmin(jnp.full(3, jnp.nan)) < 3


@pytest.mark.parametrize("features", [1, 9])
def test_equal_weights_give_units_0_and_1(features, platform):
    assert nearest_in_pages(np.ones((40, features)), np.zeros((2, features)), 2).units.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("features", [2, 9])
def test_a_single_unit_is_both_best_units(features, platform):
    found = nearest_in_pages(np.zeros((3, features)), np.ones((1, features)), 2, live=np.arange(3) == 1)
    assert found.units.tolist() == [[1, 1]]


def test_known_winners():
    cosine = nearest_in_pages([[10, 0], [0.6, 0.8]], [[1, 0]], distance="cosine")
    assert (cosine.units.item(), cosine.distances.item()) == (0, 0)
    assert winner(jnp.array([[1.0, 1], [10, 10]]), jnp.zeros(2), "chebyshev") == 0
    far = nearest_in_pages(np.float32([[10000], [10001]]), np.float32([[10000.75]]))
    assert (far.units.item(), far.distances.item()) == (1, 0.25)


def test_a_zero_vector_is_at_right_angles_to_everything():
    weights = np.zeros((2, 9))
    weights[1, :2] = 0.1, 1
    found = nearest_in_pages(weights, np.eye(9)[:1] * [[1], [0]], distance="cosine")
    assert found.units[0] == 1 and found.distances[1] == 1
    assert distance_between(jnp.ones(2), jnp.zeros(2), "cosine") == 1


def test_tight_clusters_far_apart_get_their_true_winners(platform):
    rng = np.random.default_rng(0)
    weights, x = (np.float32(rng.random((n, 9)) + 3000 * rng.choice([-1, 1], (n, 1))) for n in (40, 2500))
    expected = np.argsort(cdist(x, weights), axis=1)
    np.testing.assert_array_equal(nearest_in_pages(weights, x, 2).units, expected[:, :2])
    np.testing.assert_array_equal(jax.jit(nearest)(weights, x).units[:, 0], expected[:, 0])


def test_a_new_number_of_rows_compiles_nothing(compilations):
    weights = np.ones((40, 1))
    nearest_in_pages(weights, np.zeros((5, 1)), 2)
    compilations.clear()
    assert [len(nearest_in_pages(weights, np.zeros((rows, 1)), 2).units) for rows in (0, 1, 5376, 12000)] == [
        0,
        1,
        5376,
        12000,
    ]
    assert compilations == []
