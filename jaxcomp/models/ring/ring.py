"""The self-organizing ring for the travelling salesman."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxcomp.core.arrays import namespace
from jaxcomp.core.elements import get, put
from jaxcomp.core.model import MOST_STEPS, Goal, Metrics, Model, Prepared
from jaxcomp.core.pytree import param, pytree
from jaxcomp.core.sampling import random_index
from jaxcomp.core.tuning import gaussian
from jaxcomp.data.dataset import Dataset
from jaxcomp.models.ring.layout import CityEncoding, Layout, lay_out
from jaxcomp.models.ring.links import Links
from jaxcomp.models.ring.metrics import edge_length

RADIUS_PER_GAIN = 4
"""In units along the ring. Calibrated so that a gain of 1 is good."""

_CUT = 3  # The pull ends at this many radii.
_LARGEST_GAIN = 25
_STARTS = {"point": (1, 0.0), "circle": (8, 0.1), "many": (2**31 - 1, 1.0)}  # Most units, and their circle's size.


@pytree
class RingState:
    """A ring and the shortest tour that it has stood for.

    In `run.state`, `weights` are the units in ring order and `tour` is a permutation of the caller's cities. During
    training, slot i holds the unit of the layout's city i, and the arrays are as long as the layout's.

    Attributes:
        weights: The position of each unit.
        order: The units in ring order.
        tour: The shortest tour of any pass so far.
        length: Its length.
        units: The number of units.
        created, deleted: Units so far. One that wins again in its own place counts as neither.
        passes: Passes so far.
        converged: Whether every city has its unit within the tolerance.
    """

    weights: Float[Array, "slots dimensions"]
    order: Int[Array, " slots"]
    tour: Int[Array, " slots"]
    length: Float[Array, ""]
    units: Int[Array, ""]
    created: Int[Array, ""]
    deleted: Int[Array, ""]
    passes: Int[Array, ""]
    converged: Bool[Array, ""]


class Pass(NamedTuple):
    """What a step consumes: all the cities, and the order in which they are shown."""

    layout: Layout
    shown: Int[Array, " slots"]


@pytree
class TSPRing(Model):
    """A closed chain of units that grows, and is pulled onto the cities until it is a tour.

    A step is one pass over the cities in random order. City x gives up the unit that it last won. The winner is the
    segment (a, b) of the ring with the least detour `|x - a| + |x - b| - |a - b|`, and a unit is created on it, at x.
    The units d places from that one then move, in pass t, by

        w += rate exp(-d^2 / (2 radius^2)) (x - w),    radius = 4 gain decay^t

    Winners on segments and a unit for each win follow Faigl's GSOA. A city looks only at the segments beside its own
    unit and those of eight neighboring cities, so a pass takes linear time.

    >>> import jaxcomp as jc
    >>> run = jc.fit(jc.TSPRing(), [[0, 0], [3, 4], [3, 0], [0, 4]])
    >>> run.metrics["length"], int(run.state.tour[0])
    (14.0, 0)
    """

    gain: float = param(1.0, "first width of the pull: a radius of 4 x gain units", above=0, at_most=_LARGEST_GAIN)
    decay: float = param(0.99, "factor on the gain after each pass", above=0, below=1)
    rate: float = param(0.7, "strength of the pull beside the winner", at_least=0, at_most=1)
    start: str = param("point", "the first ring: one unit, a small circle or many units", choices=tuple(_STARTS))
    tolerance: float = param(0.01, "stop once each city has a unit this near, in mean edges of the tour", at_least=0)
    max_passes: int = param(10_000, "stop after this many passes", at_least=1)

    goals: ClassVar[dict[str, Goal]] = {"length": "min", "passes": "min"} | dict.fromkeys(  # type: ignore[assignment]
        ("converged", "units", "created", "deleted")
    )

    def prepare(self, data: Any) -> Prepared:
        dataset = Dataset.of(data)
        dataset.refuse(self, "validation", "labels", "sample_weight")
        if dataset.scale:
            raise ValueError("TSPRing takes no scale: stretching an axis would change which tour is shortest")
        return Prepared(self, *dataset.shared(lay_out))

    @property
    def duration(self) -> Any:
        """Once the pull reaches no neighbor, a pass leaves every unit on its city."""
        xp = namespace(self)
        pulling = xp.ceil(xp.log(_CUT * RADIUS_PER_GAIN * self.gain) / -xp.log(self.decay))
        return xp.minimum(self.max_passes, xp.clip(pulling, 0, MOST_STEPS).astype(int) + 2)

    def init(self, key: PRNGKeyArray, data: Layout) -> RingState:
        if not isinstance(data, Layout):
            raise ValueError("the ring needs neighbor lists: pass model.prepare(cities).data")
        most, size = _STARTS[self.start]
        units = jnp.minimum(data.count, most)
        order = slots = jnp.arange(len(data.cities), dtype=jnp.int32)
        weights = jnp.zeros_like(data.cities)
        if size:
            angle = jnp.arctan2(data.cities[:, 1], data.cities[:, 0])
            order = jnp.argsort(jnp.where(slots < units, angle, jnp.inf)).astype(jnp.int32)
            weights = weights.at[:, :2].set(size * jnp.stack([jnp.cos(angle), jnp.sin(angle)], 1))
        zero = jnp.int32(0)
        return RingState(weights, order, order, _length(data, order), units, zero, zero, zero, jnp.bool_(False))

    def draw(self, key: PRNGKeyArray, data: Layout, t: Array) -> Pass:
        """A random order. The first pass shuffles only cities 2^k to 2^(k+1) - 1 among themselves: see `Places`."""
        slots = jnp.arange(len(data.cities), dtype=jnp.int32)
        lowest = jnp.where((t == 0) & (slots > 0), 1 << (31 - jax.lax.clz(slots | 1)), 0)
        partners = lowest + random_index(key, jnp.asarray(t, jnp.int32) * len(slots) + slots, slots - lowest + 1)
        return Pass(data, self._shuffled(partners, data.count))

    def _shuffled(self, partners: Array, count: Array) -> Array:
        """Fisher and Yates's shuffle, which needs no sort."""

        def swap(turn: Array, order: Array) -> Array:
            order = put(order, turn, get(order, get(partners, turn)))
            return put(order, get(partners, turn), turn)

        return jax.lax.fori_loop(jnp.int32(0), count, swap, jnp.arange(len(partners), dtype=jnp.int32))

    def step(self, state: RingState, sample: Pass, t: ArrayLike) -> RingState:
        layout, dtype = sample.layout, state.weights.dtype
        radius = RADIUS_PER_GAIN * self.gain * self.decay ** jnp.asarray(t, dtype)
        distances = jnp.arange(1, _CUT * RADIUS_PER_GAIN * _LARGEST_GAIN + 1, dtype=dtype)
        pulls = (self.rate * gaussian(distances**2, radius)).astype(dtype)
        reach = jnp.floor(_CUT * radius).astype(jnp.int32)
        neighbors = jnp.where(state.passes == 0, layout.earlier, layout.neighbors)

        ring = Links.of(state.weights, state.order, state.units)
        weights, order, created = self.show_all(ring, state.units, sample, neighbors, pulls, reach)

        length, real = _length(layout, order), jnp.arange(len(order)) < layout.count
        mean_edge = _edges(layout, order, "euclidean").sum() / layout.count.astype(dtype) / layout.scale
        farthest = jnp.max(_distance(weights, layout.cities), where=real, initial=0)
        return RingState(
            weights=weights,
            order=order,
            tour=jnp.where(length <= state.length, order, state.tour),
            length=jnp.minimum(length, state.length),
            units=layout.count,
            created=state.created + created,
            deleted=state.deleted + created - (layout.count - state.units),
            passes=state.passes + 1,
            converged=farthest <= self.tolerance * mean_edge,
        )

    def show_all(
        self, ring: Links, units: Array, sample: Pass, neighbors: Array, pulls: Array, reach: Array
    ) -> tuple[Array, Array, Array]:
        """The weights and the order after every city has been shown, and the number of units created on the way."""

        def show(turn: Array, carry: tuple[Links, Array]) -> tuple[Links, Array]:
            (ring, created), unit = carry, get(sample.shown, turn)
            city, before, after = get(sample.layout.cities, unit), get(ring.preceding, unit), get(ring.following, unit)
            ring = ring.join(before, after)
            winner = self.winner(ring, unit, city, jnp.concatenate([before[None], after[None], get(neighbors, unit)]))
            ring = ring.join(unit, get(ring.following, winner)).join(winner, unit)
            # A pull that went round a small ring would only shrink it.
            limited = jnp.minimum(reach, jax.lax.div(jnp.maximum(units, turn + 1), jnp.int32(10)) + 1)
            return self.pulled(ring, unit, city, pulls, limited), created + (winner != before).astype(jnp.int32)

        ring, created = jax.lax.fori_loop(jnp.int32(0), sample.layout.count, show, (ring, jnp.int32(0)))
        return ring.weights, ring.order(sample.layout.count), created

    def winner(self, ring: Links, unit: Array, city: Array, near: Array) -> Int[Array, ""]:
        """Of the segments beside the `near` units, the one with the least detour, named by its first unit."""
        segments = jnp.concatenate([near, get(ring.preceding, near)])
        a, b = get(ring.weights, segments), get(ring.weights, get(ring.following, segments))
        detours = _distance(city, a) + _distance(city, b) - _distance(a, b)
        return get(segments, jax.lax.argmin(jnp.where(segments == unit, jnp.inf, detours), 0, jnp.int32))

    def pulled(self, ring: Links, unit: Array, city: Array, pulls: Array, reach: Array) -> Links:
        """The ring with a unit on its city, and the `reach` units on either side of it moved toward the city."""

        def pull(d: Array, walk: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            weights, ahead, behind = walk
            ahead, behind = get(ring.following, ahead), get(ring.preceding, behind)
            moved = ring._replace(weights=weights).move(ahead, city, get(pulls, d)).move(behind, city, get(pulls, d))
            return moved.weights, ahead, behind

        weights = jax.lax.fori_loop(jnp.int32(0), reach, pull, (ring.weights, unit, unit))[0]
        return ring._replace(weights=put(weights, unit, city))

    def done(self, state: RingState) -> Array:
        return state.converged

    def steps_taken(self, state: RingState) -> int:
        return int(state.passes)

    def measure(self, state: RingState, data: Layout) -> Metrics:
        """The counts, with the shortest tour so far in the caller's numbering and its length in the caller's units."""
        counts = {name: getattr(state, name) for name in self.goals}
        return counts if data.given is None else counts | data.given.tour_and_length(state.tour)

    def report(self, state: RingState, measured: Metrics, encoding: CityEncoding) -> tuple[RingState, Metrics]:
        """TSPLIB's lengths are exact integers, which float32 cannot hold."""
        tour = encoding.tour(np.asarray(state.tour))
        return state, measured | {"length": encoding.cities.length(tour), "tour": tour}

    def export(self, state: RingState, encoding: CityEncoding) -> RingState:
        tour, units = encoding.tour(np.asarray(state.tour)), int(state.units)
        exported: dict[str, Any] = {
            "weights": encoding.coordinates(np.asarray(state.weights)[state.order[:units]]),
            "order": np.arange(units),
            "tour": tour,
            "length": np.asarray(encoding.cities.length(tour)),
        }
        return dataclasses.replace(state, **exported)

    def answer(self, state: RingState, x: Any, encoding: CityEncoding) -> Any:
        raise ValueError("a ring makes no predictions; its result is run.state.tour")


def _distance(one: Array, other: Array) -> Array:
    return jnp.sqrt(sum((one[..., axis] - other[..., axis]) ** 2 for axis in range(one.shape[-1])))


def _edges(layout: Layout, order: Array, metric: str) -> Array:
    turn = jnp.arange(len(order), dtype=jnp.int32)
    ends = get(order, jnp.where(turn + 1 < layout.count, turn + 1, 0))
    straight = layout.scale * _distance(get(layout.cities, order), get(layout.cities, ends))
    return jnp.where(turn < layout.count, edge_length(metric, straight**2, jnp), 0)


def _length(layout: Layout, order: Array) -> Array:
    return _edges(layout, order, layout.metric).sum()
