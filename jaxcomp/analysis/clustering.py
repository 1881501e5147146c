"""Groups of similar units."""

__lazy_modules__ = ["scipy.cluster.hierarchy", "scipy.spatial.distance"]

from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Int
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist, squareform

from jaxcomp.analysis.units import unit_masses, weights_of
from jaxcomp.runs.run import Run
from jaxcomp.search.nearest import nearest_in_pages

_MOST_LINKED = 2_000  # Ward's method needs the distance of each pair.
_MOST_CHOSEN = 12


def clusters(run: Run, count: int | None = None) -> Int[np.ndarray, " units"]:
    """Each unit's cluster, by Ward's method on the weights. Cluster 0 wins the most rows.

    Only units that win rows are linked, and on a large map a sample of them, so that the units which fill the
    space between two clusters do not join them. Any other unit goes with the nearest of those.
    Without `count`, it is the one from 2 to 12 with the best silhouette, each unit weighted by its hits; but a
    growing gas has clusters of its own, the connected parts of its graph. A run from a command's folder has the count
    of that command's `--clusters`.

    >>> import jaxcomp as jc
    >>> x = [[0], [1], [9], [10], [10]]
    >>> clusters(jc.fit(jc.SOM(shape=5, start=[[0], [1], [4], [9], [10]], steps=0), x)).tolist()
    [1, 1, 1, 0, 0]
    """
    weights, distance = weights_of(run), run.internal_model.distance
    count = run.details.get("cluster_count", [None])[0] if count is None else count
    if count is None and hasattr(run.state, "components"):
        return np.array(run.state.components)
    hits = unit_masses(run)
    linked = np.flatnonzero(hits)
    if len(linked) > _MOST_LINKED:
        linked = np.sort(np.random.default_rng(0).choice(linked, _MOST_LINKED, replace=False))
    if count is not None and not (isinstance(count, Integral) and 1 <= int(count) <= len(linked)):
        raise ValueError(f"the number of clusters must be from 1 to {len(linked)}, the units in use; got {count!r}")
    if len(linked) == 1:
        return np.zeros(len(weights), int)

    points = np.asarray(weights[linked], np.float64)
    if distance in ("cosine", "dot"):
        points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), np.finfo(float).tiny)
    apart = pdist(points)
    merges = linkage(apart, "ward")[:, :2].astype(int)
    if count is None:
        square, counts = squareform(apart), range(2, min(max(len(linked) // 2, 2), _MOST_CHOSEN) + 1)
        count = max(counts, key=lambda count: _silhouette(square, _cut(merges, count), hits[linked]))
    groups = np.zeros(len(weights), int)
    groups[linked] = _cut(merges, count)

    others = np.isin(np.arange(len(weights)), linked, invert=True)
    if others.any():
        groups[others] = groups[nearest_in_pages(weights, weights[others], 1, distance, ~others).units[:, 0]]
    return np.argsort(np.argsort(-np.bincount(groups, hits), kind="stable"))[groups]


def as_clusters(run: Run, given: Any) -> Int[np.ndarray, " units"]:
    """Each unit's cluster, from None, their number, or the clusters themselves."""
    if np.ndim(given) == 0:
        return clusters(run, given)
    groups = np.ravel(given)
    if len(groups) != len(weights_of(run)) or groups.dtype.kind not in "iu":
        raise ValueError(f"clusters must be their number, or a whole number for each of {len(weights_of(run))} units")
    return groups


def _cut(merges: np.ndarray, count: int) -> np.ndarray:
    """The groups before the last `count - 1` merges. SciPy's cuts are by height, or take quadratic time."""
    leaves = len(merges) + 1
    root = np.arange(2 * leaves - count)
    for node in reversed(range(leaves, len(root))):
        root[merges[node - leaves]] = root[node]
    return np.unique(root[:leaves], return_inverse=True)[1]


def _silhouette(apart: np.ndarray, groups: np.ndarray, hits: np.ndarray) -> float:
    """The mean of `(b - a) / max(a, b)`: a is a unit's mean distance within its group, b to the nearest other."""
    own = np.equal.outer(groups, np.arange(groups.max() + 1))
    members = own * hits[:, None]
    # A unit's distance to itself, 0, would favor many small groups.
    means = apart @ members / np.maximum(members.sum(axis=0) - members, np.finfo(float).tiny)
    within, between = means[own], np.where(own, np.inf, means).min(axis=1)
    scores = (between - within) / np.maximum(np.maximum(within, between), np.finfo(float).tiny)
    return float(np.average(np.where(own.sum(axis=0)[groups] > 1, scores, 0), weights=hits))
