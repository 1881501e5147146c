"""The cities of a problem, with the metric in which their tours are measured."""

import functools
import os
from typing import Any

import numpy as np

from jaxcomp.core.pytree import param, pytree
from jaxcomp.data.columns import as_numbers, as_pandas, is_frame
from jaxcomp.data.names import GLOBE, SPACE, find_axes
from jaxcomp.host.machine import require_memory
from jaxcomp.models.ring import metrics
from jaxcomp.models.ring.places import Places

LARGEST_COORDINATE = 1e18
"""Its square still fits in float32."""

_BYTES_A_CITY = 1000  # Mostly for finding its neighbors.


@pytree
class Cities:
    """Cities and their metric. Wherever cities are wanted, a plain array stands for `Cities(array)`.

    Attributes:
        coordinates: Two or three numbers a city; for `"great_circle"`, latitude and longitude in degrees.
            In a data frame, these two are found by their names.
        metric: `"euclidean"`, `"great_circle"` in kilometers, or a TSPLIB name, with its rounding of each edge.
        first: The city with which the ring's tours begin.
        name: What figures and files call the problem.
        matrix: For `"EXPLICIT"`, the distances. The coordinates, if there are any, then only guide the ring.
        fixed_edges: Pairs of cities that a tour must join. Such a problem can be measured but not solved.

    >>> Cities([[0, 0], [3, 0], [0, 4]]).length([0, 1, 2])
    12.0
    >>> round(Cities([[0, 179], [0, -179]], "great_circle").length([0, 1]))
    445
    """

    coordinates: Any = None
    metric: str = param("euclidean", choices=metrics.METRICS)
    first: int = param(0, static=True, at_least=0)
    name: str = ""
    matrix: Any = None
    fixed_edges: tuple[tuple[int, int], ...] = param((), static=True)

    def __post_init__(self) -> None:
        if (self.matrix is None) == (self.metric == "EXPLICIT"):
            raise ValueError("a matrix of distances and the metric 'EXPLICIT' go together")
        if self.matrix is not None:
            object.__setattr__(self, "matrix", _checked_matrix(self.matrix))
        if self.matrix is None or self.coordinates is not None:
            object.__setattr__(self, "coordinates", _checked_coordinates(self.coordinates, self.metric))
            if self.matrix is not None and len(self.matrix) != len(self):
                raise ValueError(f"there are {len(self)} cities, but the matrix has {len(self.matrix)} rows")
        if self.first >= len(self):
            raise ValueError(f"the first city must be one of 0 to {len(self) - 1}, got {self.first}")

    @staticmethod
    def of(cities: Any) -> "Cities":
        if isinstance(cities, str | os.PathLike):
            raise ValueError(f"the cities must be an array or Cities, not a file name; use read_tsplib({cities!r})")
        return cities if isinstance(cities, Cities) else Cities(cities)

    def __len__(self) -> int:
        return len(self.matrix if self.coordinates is None else self.coordinates)

    def __repr__(self) -> str:
        return f"Cities({self.name + ', ' if self.name else ''}{len(self)} cities, {self.metric})"

    @functools.cached_property
    def positions(self) -> np.ndarray:
        """The coordinates, or for a metric on the globe, points on the unit sphere."""
        return metrics.positions(self.metric, self.coordinates)

    @functools.cached_property
    def places(self) -> Places:
        """The distinct places and their neighbor lists, which the ring and `polish` share."""
        return Places.of_points(self.positions) if self.matrix is None else Places.of_matrix(self.matrix)

    def distance(self, one: Any, other: Any) -> Any:
        """The distance between two cities, or two arrays of them, given by index, in float64."""
        if self.matrix is not None:
            return self.matrix[one, other]
        return metrics.edge_length(self.metric, np.square(self.positions[one] - self.positions[other]).sum(-1))

    def length(self, tour: Any) -> float:
        """The length of a closed tour: an `int` in TSPLIB's metrics, which round each edge before adding."""
        tour = as_tour(tour, len(self))
        total = float(self.distance(tour, np.roll(tour, -1)).sum()) if len(tour) > 1 else 0.0
        return int(total) if self.metric in metrics.TSPLIB and total.is_integer() else total

    def length_text(self, tour: Any) -> str:
        """A tour's length for display, with its unit if it has one."""
        length = self.length(tour)
        text = f"{length:,.0f}" if 1e5 <= length < 1e15 else f"{length:,.6g}"
        return f"{text} km" if self.metric == "great_circle" else text

    def require_free_edges(self) -> None:
        if self.fixed_edges:
            raise ValueError("the problem has fixed edges, which neither the ring nor polish can keep in a tour")


def as_tour(tour: Any, count: int, base: int = 0) -> np.ndarray:
    """A permutation of `range(count)`, from one that counts from `base`, or else an error that names a fault."""
    numbers = as_numbers(tour, "the tour")
    if numbers.ndim != 1 or (numbers.dtype.kind == "f" and (numbers != np.floor(numbers)).any()):
        raise ValueError("a tour must be a list of whole numbers, one for each city")
    fault = f"the tour is not a permutation of the {count} cities"
    outside = (numbers < base) | (numbers >= count + base)
    if outside.any():
        raise ValueError(f"{fault}: {numbers[outside][0]} is not one of {base} to {count + base - 1}")
    indices = numbers.astype(np.int64) - base
    visits = np.bincount(indices, minlength=count)
    if visits.max() > 1:
        raise ValueError(f"{fault}: it visits {visits.argmax() + base} more than once")
    if visits.min() == 0:
        raise ValueError(f"{fault}: it never visits {visits.argmin() + base}")
    return indices


def starting_at(tour: Any, city: int) -> Any:
    return tour.__array_namespace__().roll(tour, -(tour == city).argmax())


def _own_numbers(values: Any, what: str) -> np.ndarray:
    """A read-only copy, so that what is cached about it stays true."""
    array = np.array(as_numbers(values, what), np.float64)
    wrong = ~(np.abs(array) <= LARGEST_COORDINATE)
    if wrong.any():
        row = np.argwhere(wrong)[0, 0]
        raise ValueError(
            f"{what} must be finite and within {LARGEST_COORDINATE:g}, but row {row} has {array[wrong][0]}"
        )
    array.flags.writeable = False
    return array


def _checked_coordinates(values: Any, metric: str) -> np.ndarray:
    count = len(values) if hasattr(values, "__len__") and getattr(values, "shape", None) != () else 0
    require_memory(count * _BYTES_A_CITY, f"a tour of {count:,} cities")
    if metric in ("great_circle", "GEO") and is_frame(values := as_pandas(values)):
        names = list(map(str, values.columns))
        axes = find_axes(names, GLOBE) or find_axes(names, SPACE)[::-1] or names
        values = values.iloc[:, [names.index(name) for name in axes]]
    coordinates = _own_numbers(values, "the list of cities")
    widths = (2, 3) if metric in ("euclidean", "EXPLICIT") else (3,) if metric == "EUC_3D" else (2,)
    if coordinates.ndim != 2 or coordinates.shape[1] not in widths:
        wanted = " or ".join(map(str, widths))
        raise ValueError(f"each city must be a row of {wanted} coordinates, but the shape is {coordinates.shape}")
    if metric == "great_circle" and (wrong := np.argwhere(np.abs(coordinates) > (90, 360))).size:
        row, column = wrong[0]
        raise ValueError(
            f"row {row} has {('latitude', 'longitude')[column]} {coordinates[row, column]:g}; "
            "cities on the globe are latitude, then longitude, in degrees"
        )
    return coordinates


def _checked_matrix(values: Any) -> np.ndarray:
    matrix = _own_numbers(values, "the matrix of distances")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the matrix of distances must be square, but its shape is {matrix.shape}")
    if (matrix != matrix.T).any():
        raise ValueError("the matrix of distances is not symmetric, and only symmetric problems are supported")
    return matrix
