"""Cities as the ring sees them: distinct, centered and scaled, with neighbor lists."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxcomp.core.arrays import float_dtype
from jaxcomp.core.pytree import param, pytree
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.extremes import NeedsFloat64
from jaxcomp.models.ring import metrics
from jaxcomp.models.ring.cities import Cities, starting_at
from jaxcomp.models.ring.places import Places, in_slots, visit_places

_ROUNDINGS = 64  # A city's list of neighbors has to reach at least so far, for the ring to put them in order.


@pytree
class GivenCities:
    """The caller's own cities, duplicates included, on which a tour is measured. `positions` are centered."""

    place_of_city: Int[Any, " cities"]
    positions: Float[Any, "cities dimensions"]
    matrix: Float[Any, "cities cities"] | None
    metric: str
    first: int = param(static=True)

    def tour_and_length(self, order: Int[Array, " slots"]) -> dict[str, Array]:
        tour = starting_at(visit_places(jnp.asarray(order), self.place_of_city), self.first)
        following, positions = jnp.roll(tour, -1), jnp.asarray(self.positions)
        if self.matrix is None:
            edges = metrics.edge_length(self.metric, jnp.square(positions[tour] - positions[following]).sum(1), jnp)
        else:
            edges = jnp.asarray(self.matrix)[tour, following]
        return {"length": jnp.where(tour != following, edges, 0).sum(), "tour": tour}


@pytree
class Layout:
    """The data of a run. Only the first `count` rows are cities; see `Places` for the lists.

    In the caller's units, a distance is `scale` times as long before `metric` rounds it.
    """

    cities: Float[Array, "slots dimensions"]
    neighbors: Int[Array, "slots neighbors"]
    earlier: Int[Array, "slots neighbors"]
    count: Int[Array, ""]
    scale: Float[Array, ""]
    metric: str
    given: GivenCities | None = None


@pytree
class CityEncoding:
    """The way back from a `Layout` to the caller's cities, in float64."""

    cities: Cities
    place_of_city: np.ndarray
    center: np.ndarray
    scale: float

    def tour(self, order: np.ndarray) -> np.ndarray:
        """The caller's cities in visiting order."""
        return starting_at(visit_places(order, self.place_of_city), self.cities.first)

    def coordinates(self, weights: np.ndarray) -> np.ndarray:
        """In the caller's units; on the globe, latitude and longitude in decimal degrees."""
        points = weights.astype(np.float64) * self.scale + self.center
        return metrics.latitude_and_longitude(points) if self.cities.metric in metrics.SPHERICAL else points


def lay_out(dataset: Dataset) -> tuple[Layout, CityEncoding]:
    cities = Cities.of(dataset.data)
    cities.require_free_edges()
    if cities.coordinates is None:
        raise ValueError(
            f"{cities.name or 'the problem'} has a matrix of distances but no coordinates, "
            "and the ring needs positions to move toward"
        )
    places = cities.places if cities.matrix is None else Places.of_points(cities.positions)
    # The median, so that one far city does not cost all the others their float32 digits.
    center = np.median(places.points, axis=0)
    scale = float(np.abs(places.points - center).max()) or 1.0
    points = ((places.points - center) / scale).astype(float_dtype())
    reach = np.abs(places.points - places.points[places.neighbors[:, -1]]).max(1) / scale
    if points.dtype == np.float32 and ((reach > 0) & (reach < _ROUNDINGS * np.spacing(np.abs(points).max(1)))).any():
        raise NeedsFloat64("some cities lie too close together, and too far from the others, for float32")
    straight = cities.metric in ("euclidean", "EXPLICIT")
    arrays: list[Any] = [in_slots(array) for array in (points, places.neighbors, places.earlier)]
    numbers: list[Any] = [np.asarray(len(places), np.int32), np.asarray(1 if straight else scale, float_dtype())]
    matrix = None if cities.matrix is None else cities.matrix.astype(float_dtype())
    positions = (cities.positions - center).astype(float_dtype())
    given = GivenCities(places.of_city, positions, matrix, cities.metric, cities.first)
    layout = Layout(*arrays, *numbers, metric="euclidean" if straight else cities.metric, given=given)  # type: ignore[misc]
    return layout, CityEncoding(cities, places.of_city, center, scale)
