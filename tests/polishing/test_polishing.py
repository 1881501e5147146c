import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from jaxcomp import Cities, polish


def shortest_by_trying_all(cities):
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, len(cities)))])
    return cities.distance(tours, np.roll(tours, 1, axis=1)).sum(1).min()


@settings(max_examples=60)
@given(st.integers(1, 8), st.integers(0, 1000))
def test_few_cities_reach_the_optimum(count, seed):
    rng = np.random.default_rng(seed)
    cities, tour = Cities(rng.integers(0, 6, (count, 2))), rng.permutation(count)
    polished = polish(cities, tour, kicks=30)
    assert polished[0] == tour[0]
    assert cities.length(polished) == pytest.approx(shortest_by_trying_all(cities))


@given(st.integers(4, 120), st.integers(0, 1000))
def test_more_kicks_never_lengthen_even_with_rounding_and_duplicates(count, seed):
    rng = np.random.default_rng(seed)
    cities, tour = Cities(rng.integers(0, 20, (count, 2)) * 0.4, "EUC_2D"), rng.permutation(count)
    descended = polish(cities, tour, kicks=0)
    kicked = polish(cities, descended, kicks=100, seed=seed)
    assert cities.length(kicked) <= cities.length(descended) <= cities.length(tour)


@given(st.integers(0, 1000))
def test_no_reversal_or_moved_segment_shortens_a_settled_tour(seed):
    """With nine cities every other is a neighbor, so the search is complete."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 100, (9, 9))
    cities, tour = Cities(metric="EXPLICIT", matrix=weights + weights.T), list(range(9))
    while (shorter := list(polish(cities, tour, kicks=0))) != tour:
        tour = shorter
    for i, j, k in itertools.combinations(range(10), 3):
        a, b, c, d = tour[:i], tour[i:j], tour[j:k], tour[k:]
        for middle in (c[::-1] + b[::-1], c + b, c + b[::-1], c[::-1] + b, b[::-1] + c[::-1]):
            assert cities.length(a + middle + d) >= cities.length(tour)


def test_a_shuffled_grid_comes_near_its_optimum():
    grid = np.indices((32, 32)).reshape(2, -1).T
    cities = Cities(grid, "EUC_2D")
    assert 1024 <= cities.length(polish(cities, np.random.default_rng(0).permutation(1024))) < 1030


def test_several_tours_are_polished_as_each_alone_and_left_unchanged():
    rng = np.random.default_rng(0)
    cities, tours = rng.random((100, 2)), np.array([rng.permutation(100) for _ in range(3)])
    before = tours.copy()
    np.testing.assert_array_equal(polish(cities, tours, kicks=20), [polish(cities, tour, kicks=20) for tour in tours])
    np.testing.assert_array_equal(tours, before)


@pytest.mark.parametrize(
    ("tour", "message"),
    [
        ([0, 0, 2, 1, 3, 4], "not a permutation.*0 more than once"),
        ([1, 2, 3, 4, 5], "5 is not one of 0 to 4"),
        ([0, 1, 2, 3], "never visits 4"),
        ([0, 1, 2, 3, 3.5], "whole numbers"),
    ],
)
def test_what_is_no_tour_is_refused(tour, message):
    with pytest.raises(ValueError, match=message):
        polish(np.arange(10).reshape(5, 2), tour)


def test_fixed_edges_and_negative_kicks_are_refused():
    with pytest.raises(ValueError, match="fixed edges"):
        polish(Cities(np.eye(3), fixed_edges=((0, 1),)), [0, 1, 2])
    with pytest.raises(ValueError, match="kicks"):
        polish(np.eye(3), [0, 1, 2], kicks=-1)
