"""The search and the sums as an accelerator computes them. On a Hopper card, this runs the Pallas kernel."""

from unittest import mock

import jax
import numpy as np
import pytest
from hypothesis import given, strategies as st

from jaxcomp.core import device
from jaxcomp.search import tensor_cores
from jaxcomp.search.sums import sums_by_group

SEEDS = st.integers(0, 2**32 - 1)
least_products = jax.jit(tensor_cores.least_products, static_argnums=0)


@jax.jit(static_argnums=2)
def sorted_sums(terms, groups, count):
    with mock.patch.object(device, "platform", return_value="gpu"):
        return sums_by_group(terms, groups, count)


@given(SEEDS, st.sampled_from([(1, 1), (7, 40), (129, 2), (20_000, 300)]), st.sampled_from([1, 30]))
def test_sums_match_float64_however_uneven_the_groups(seed, sizes, skew):
    rng, (rows, count) = np.random.default_rng(seed), sizes
    terms, groups = rng.random((rows, 2), np.float32), (count * rng.random(rows) ** skew).astype(np.int32)
    expected = np.stack([np.bincount(groups, column, count) for column in terms.T], axis=1)
    np.testing.assert_allclose(sorted_sums(terms, groups, count), expected, rtol=2e-6)


def test_nan_stays_in_its_own_group():
    sums = sorted_sums(np.float32([[np.nan], [1], [2]]), np.int32([0, 2, 2]), 3)
    np.testing.assert_array_equal(sums, [[np.nan], [0], [3]])


@pytest.mark.parametrize("features", [5, 34, 138, 300])
@given(SEEDS, st.integers(-12, 12))
def test_products_of_halves_have_the_digits_of_float32(features, seed, exponent):
    """Vectors differ in size by far more than float16 can span. One product of halves would be off by 1e-4."""
    rng = np.random.default_rng(seed)
    weights, x = (
        np.float32(rng.normal(size=(n, features)) * 10.0 ** (exponent + rng.integers(-5, 5, (n, 1))))
        for n in (200, 150)
    )
    offsets = np.where(rng.random(200) < 0.2, np.inf, 0).astype(np.float32)
    exact = np.float64(weights) @ np.float64(x).T + offsets[:, None]
    bounds = 2e-6 * np.abs(np.float64(weights)) @ np.abs(np.float64(x)).T
    places, values = map(np.array, least_products(2, weights, x, offsets))
    chosen, allowed = (np.take_along_axis(table, places, 0) for table in (exact, bounds))
    assert (np.abs(values - chosen) <= allowed).all() and (places[0] != places[1]).all()
    assert (chosen <= np.sort(exact, axis=0)[:2] + 2 * allowed).all()


def test_ties_go_to_the_lowest_units():
    weights = np.zeros((300, 8), np.float32)
    weights[[70, 71, 200]] = -1
    places, _ = least_products(2, weights, np.float32([[1] * 8, [0] * 8]), np.zeros(300, np.float32))
    assert np.transpose(places).tolist() == [[70, 71], [0, 1]]


def test_the_kernel_lowers_for_a_sweep():
    """This needs no card, so it catches a change in Pallas."""
    search = jax.vmap(lambda weights, x: tensor_cores.least_products(2, weights, x, weights[:, 0]), (0, None))
    with mock.patch.object(tensor_cores, "has_kernel", return_value=True):
        traced = jax.jit(search).trace(np.zeros((4, 900, 34), np.float32), np.zeros((1000, 34), np.float32))
    assert "mosaic_gpu" in traced.lower(lowering_platforms=("cuda",)).as_text()
