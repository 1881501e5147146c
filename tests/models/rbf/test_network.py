import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

import jaxcomp as jc
from jaxcomp.core.distances import DISTANCES
from jaxcomp.data.encoding import Encoding
from jaxcomp.data.measuring import fit_scaling
from jaxcomp.models.rbf.outputs import nearest_probabilities
from tests.models.rbf import oracles
from tests.models.rbf.cases import X

random = np.random.default_rng(1)
NETWORK = jc.RBFNetwork(X[:6], random.uniform(1, 2, 6), random.normal(size=(6, 2)), np.array([0.5, -1]))
call = jax.jit(jc.RBFNetwork.__call__)
project = jax.jit(nearest_probabilities)


@pytest.mark.parametrize(("distance", "basis"), list(zip(DISTANCES, [*oracles.BASES, "gaussian"], strict=True)))
def test_gives_the_same_function_in_the_callers_units(distance, basis):
    inner = dataclasses.replace(NETWORK, distance=distance, basis=basis)
    x, y = X * [1, 10, 100, 0.1, 5] + 3, X[:, :2] * 7 + 20
    scalings = fit_scaling(x, center=distance != "cosine", scale=True), fit_scaling(y, center=True, scale=True)
    encoding = Encoding(*scalings)
    expected = encoding.y.decode(oracles.sums(inner, encoding.x.encode(x).astype(float)))
    outer = inner.decoded(encoding)
    np.testing.assert_allclose(oracles.sums(outer, x), expected, rtol=1e-5)
    np.testing.assert_allclose(call(outer, x), expected, rtol=1e-3)
    np.testing.assert_allclose(oracles.sums(outer.encoded(encoding), X), oracles.sums(inner, X))


def test_a_distance_of_the_callers_own():
    network = dataclasses.replace(NETWORK, distance=lambda x, center: jnp.abs(x - center).sum())
    expected = oracles.sums(dataclasses.replace(NETWORK, distance="manhattan"), X)
    np.testing.assert_allclose(call(network, X), expected, atol=1e-5)


def test_keeps_its_digits_far_from_the_origin():
    far = dataclasses.replace(NETWORK, centers=NETWORK.centers + 1e9)
    np.testing.assert_allclose(far(X + 1e9), oracles.sums(NETWORK, X), atol=1e-5)


@pytest.mark.parametrize(
    ("basis", "distance", "features"),
    [("gaussian", "cosine", 2), ("multiquadric", "euclidean", 5), ("inverse_multiquadric", "euclidean", 2)],
)
def test_gradients_are_finite_with_a_center_on_a_sample(basis, distance, features):
    network = dataclasses.replace(NETWORK, centers=X[:6, :features], basis=basis, distance=distance)
    gradient = jax.jit(jax.grad(lambda network: network(X[:6, :features]).sum()))(network)
    assert all(np.isfinite(leaf).all() and np.any(leaf) for leaf in jax.tree.leaves(gradient))


@pytest.mark.parametrize("basis", oracles.BASES)
def test_widths_change_their_form_and_not_the_function(basis):
    network = dataclasses.replace(NETWORK, basis=basis)
    there_and_back = network.with_feature_widths().with_center_widths().astype(float)
    np.testing.assert_allclose(oracles.sums(there_and_back, X), oracles.sums(network, X), atol=1e-5)


@given(arrays(np.float32, 7, elements=st.floats(-50, 50, width=32)))
def test_nearest_probabilities_match_the_projection_by_sorting(sums):
    levels = (np.cumsum(np.sort(sums.astype(float))[::-1]) - 1) / np.arange(1, 8)
    np.testing.assert_allclose(project(sums[:, None])[:, 0], np.maximum(sums - levels.max(), 0), atol=2e-5)
