"""Distinct places and their neighbor lists: the host work that keeps a pass, and local search, linear."""

__lazy_modules__ = ["scipy.spatial"]

import dataclasses
import functools
from typing import Any

import numpy as np
from scipy.spatial import Delaunay, KDTree

from jaxcomp.core.arrays import next_power_of_2, padded

NEIGHBORS = 8
_ALWAYS_NEAREST = 3
_FEWEST_SLOTS = 128


@dataclasses.dataclass(frozen=True, eq=False)
class Places:
    """Cities without their duplicates, which would fill each other's neighbor lists.

    Places are numbered so that, for any k, the first 2^k are a fair sample of all.

    Attributes:
        of_city: The place of each city.
        points: The position of each place; for a matrix, its distances to the others.
        neighbors: For each place, those that a short tour may join it to, nearest first.
    """

    of_city: np.ndarray
    points: np.ndarray
    neighbors: np.ndarray

    @staticmethod
    def of_points(positions: np.ndarray) -> "Places":
        by_position = np.lexsort(positions.T)
        ordered = positions[by_position]
        new = np.r_[True, (ordered[1:] != ordered[:-1]).any(1)]
        number = _numbers(ordered[new])
        of_city = np.empty(len(positions), np.int32)
        of_city[by_position] = number[np.cumsum(new) - 1]
        points = ordered[new][np.argsort(number)]
        return Places(of_city, points, _neighbors(points))

    @staticmethod
    def of_matrix(matrix: np.ndarray) -> "Places":
        count = len(matrix)
        others = np.argsort(np.where(np.eye(count, dtype=bool), np.inf, matrix), kind="stable")
        return Places(np.arange(count, dtype=np.int32), matrix, _widened(others[:, : max(1, count - 1)], NEIGHBORS))

    def __len__(self) -> int:
        return len(self.points)

    @functools.cached_property
    def earlier(self) -> np.ndarray:
        """For places 2^k to 2^(k+1) - 1, the nearest among those before 2^k: neighbors for a ring that still grows."""
        lists = [np.zeros((1, NEIGHBORS), np.int32)]
        for level in range((len(self) - 1).bit_length()):
            lists.append(_nearest(self.points[: 2**level], self.points[2**level : 2 ** (level + 1)], NEIGHBORS))
        return np.concatenate(lists)


def visit_places(order: Any, of_city: Any) -> Any:
    """The tour that takes places in this order, and at each one all its cities. For NumPy and JAX arrays."""
    return order.argsort()[of_city].argsort(stable=True)


def in_slots(array: np.ndarray) -> np.ndarray:
    """With rows of zeros up to a power of two, so that problems of like size share compiled code."""
    return padded(array, next_power_of_2(max(len(array), _FEWEST_SLOTS)))


def _numbers(points: np.ndarray) -> np.ndarray:
    """Random numbers, except that from 2^k to 2^(k+1) they follow a k-d tree: near in space is then near in memory."""
    level = np.frexp(np.random.default_rng(0).permutation(len(points)))[1]
    return np.argsort(KDTree(points).indices[np.argsort(level, kind="stable")])


def _widened(lists: np.ndarray, width: int) -> np.ndarray:
    """Lists cut to `width`, or filled up with their last entry."""
    return lists[:, np.minimum(np.arange(width), lists.shape[1] - 1)].astype(np.int32)


def _nearest(points: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    return _widened(KDTree(points).query(queries, range(1, min(count, len(points)) + 1))[1], count)


def _neighbors(points: np.ndarray) -> np.ndarray:
    """The three nearest, then neighbors in the Delaunay triangulation, then the next nearest.

    The nearest alone all lie in a place's own cluster or row. The triangulation has the edges that lead out of it.
    """
    nearest = _nearest(points, points, NEIGHBORS + 1)[:, 1:]
    if len(points) <= NEIGHBORS + 1:
        return nearest
    adjacent = _triangulation(points, 2 * NEIGHBORS)
    known = (adjacent[:, :, None] == nearest[:, None, :]).any(2) | (adjacent < 0)
    preferred = (nearest[:, :, None] == adjacent[:, None, :]).any(2) | (np.arange(NEIGHBORS) < _ALWAYS_NEAREST)
    pool = np.hstack([nearest, adjacent])
    priority = np.hstack([np.where(preferred, 0, 1), np.where(known, 2, 0)])
    # The pool is in order of distance once `known` is left out, so sorting the chosen columns restores that order.
    chosen = np.sort(np.argsort(priority, kind="stable")[:, :NEIGHBORS])
    return np.take_along_axis(pool, chosen, 1)


def _triangulation(points: np.ndarray, width: int) -> np.ndarray:
    """Each place's Delaunay neighbors in the points' principal plane, nearest first, filled up with -1."""
    flat = points - points.mean(0)
    flat /= np.abs(flat).max()
    if flat.shape[1] > 2:
        flat = flat @ np.linalg.eigh(flat.T @ flat)[1][:, -2:]
    # Qhull is slow, or fails, on exact grids, lines and circles.
    flat += np.random.default_rng(0).uniform(-1e-6, 1e-6, flat.shape)
    starts, ends = Delaunay(flat, qhull_options="QJ Qbb").vertex_neighbor_vertices
    owners = np.repeat(np.arange(len(points)), np.diff(starts))
    ends = ends[np.lexsort([np.square(points[owners] - points[ends]).sum(1), owners])]
    rank = np.arange(len(ends)) - starts[owners]
    lists = np.full((len(points), width), -1, np.int32)
    lists[owners[rank < width], rank[rank < width]] = ends[rank < width]
    return lists
