"""Sums by group, as an accelerator computes them."""

from unittest import mock

import jax
import numpy as np
from hypothesis import given, strategies as st

from jaxcomp.core import device
from jaxcomp.search.sums import sums_by_group

SEEDS = st.integers(0, 2**32 - 1)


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
