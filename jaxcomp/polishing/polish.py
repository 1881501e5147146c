"""`polish`: from the caller's cities and tours to the compiled search, and back."""

from numbers import Integral
from threading import Event
from typing import Any

import jax
import numpy as np

from jaxcomp.core.device import cpu_device
from jaxcomp.core.sampling import key_from
from jaxcomp.data.columns import as_numbers
from jaxcomp.host.threads import threaded_map
from jaxcomp.models.ring.cities import Cities, as_tour, starting_at
from jaxcomp.models.ring.metrics import edge_length
from jaxcomp.models.ring.places import in_slots, visit_places
from jaxcomp.polishing.moves import Problem
from jaxcomp.polishing.search import Stack, improve
from jaxcomp.polishing.tour import Tour

KICKS_PER_CITY, FEWEST_KICKS = 2, 2_000


def polish(cities: Any, tour: Any, *, kicks: int | None = None, seed: int = 0) -> np.ndarray:
    """Shorten a tour by local search, in the cities' own metric. The result is never longer, and has the same start.

    The search makes 2-opt, Or-opt and other sequential 3-opt moves between neighboring cities until none is left. Then
    it kicks the tour with a random double bridge and repairs it, many times, keeping each result that is no longer.

    Args:
        cities: An array of coordinates, or `Cities`.
        tour: A permutation of `range(len(cities))`, or several as rows, which are polished on all cores.
        kicks: More give a shorter tour. By default two for each city, and at least 2,000.
        seed: Chooses the kicks.

    >>> square = [[0, 0], [3, 0], [3, 4], [0, 4]]
    >>> Cities(square).length(polish(square, [3, 1, 2, 0]))
    14.0
    """
    cities = Cities.of(cities)
    cities.require_free_edges()
    given = as_numbers(tour, "the tour")
    tours = [as_tour(one, len(cities)) for one in (given if given.ndim == 2 else [given])]
    if kicks is None:
        kicks = max(KICKS_PER_CITY * len(cities.places), FEWEST_KICKS)
    for name, value in {"kicks": kicks, "seed": seed}.items():
        if not isinstance(value, Integral) or not 0 <= value < 2**31:
            raise ValueError(f"{name} must be a whole number from 0 to 2**31 - 1, got {value!r}")

    problem, interrupted = _problem(cities), Event()
    try:
        polished = list(threaded_map(lambda one: _polish_one(cities, problem, one, kicks, seed, interrupted), tours))
    finally:
        interrupted.set()
    return np.stack(polished).reshape(given.shape)


def _problem(cities: Cities) -> Problem:
    points, neighbors = cities.places.points, cities.places.neighbors
    if cities.matrix is None:
        distances = edge_length(cities.metric, np.square(points[:, None] - points[neighbors]).sum(-1))
    else:
        distances, points = np.take_along_axis(points, neighbors, 1), in_slots(points).T
    arrays: list[Any] = [in_slots(array) for array in (points, neighbors, distances)]
    return Problem(*arrays, metric=cities.metric)  # type: ignore[misc]


def _polish_one(
    cities: Cities, problem: Problem, tour: np.ndarray, kicks: int, seed: int, interrupted: Event
) -> np.ndarray:
    of_city, count = cities.places.of_city, len(cities.places)
    visited = of_city[tour]
    order = visited[np.sort(np.unique(visited, return_index=True)[1])]
    if count > 3:
        # A gain is a small difference of long edges, hence float64; and one element at a time is work for a CPU.
        with jax.enable_x64(True), jax.default_device(cpu_device()):
            order = _search(problem, order, kicks if count > 4 else 0, seed, interrupted)
    polished = starting_at(visit_places(order, of_city), tour[0])
    # Joining the visits to one place can cost something where rounding breaks the triangle inequality.
    return polished if cities.length(polished) < cities.length(tour) else tour


def _search(problem: Problem, order: np.ndarray, kicks: int, seed: int, interrupted: Event) -> np.ndarray:
    arrays: Any = (in_slots(order), in_slots(np.argsort(order).astype(np.int32)), np.int32(len(order)))
    waiting: Any = (in_slots(order), in_slots(np.ones(len(order), bool)), np.int32(len(order)))
    problem, tour, stack, left = jax.device_put((problem, Tour(*arrays), Stack(*waiting), np.int32(kicks)))
    key = key_from(jax.device_put(np.array([0, seed], np.uint32)))
    while (int(left) or int(stack.height)) and not interrupted.is_set():
        tour, stack, left = improve(problem, tour, stack, key, left)
    return np.asarray(tour.cities)[: len(order)]
