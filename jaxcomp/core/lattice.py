"""Where a map's units lie, how far apart they are, and which of them touch."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, Int

LATTICES = ("rect", "hex")
MOST_UNITS = 2**22
MOST_AXES = 6


@dataclasses.dataclass(frozen=True)
class Lattice:
    """Units in row-major order, one step apart.

    In a hexagonal lattice odd rows are shifted right by 0.5 and rows are `sqrt(3) / 2` apart.
    Build one with `Lattice.of`, which checks its arguments and shares the tables between equal lattices.

    >>> Lattice.of((4, 4), "hex").neighbors()[0][5].tolist()
    [1, 2, 4, 6, 9, 10]
    """

    shape: tuple[int, ...]
    kind: str
    wrap: tuple[bool, ...]

    @staticmethod
    def of(shape: int | Sequence[int], kind: str = "rect", wrap: bool | Sequence[bool] = False) -> "Lattice":
        """A lattice with `shape` units along its axes, wrapped along all of them or along those marked True."""
        sizes = tuple(shape) if isinstance(shape, Sequence | np.ndarray) else (shape,)
        if not 1 <= len(sizes) <= MOST_AXES or not all(isinstance(size, Integral) and size >= 1 for size in sizes):
            raise ValueError(f"shape must be 1 to {MOST_AXES} whole numbers of at least 1, got {shape!r}")
        sizes = tuple(int(size) for size in sizes)
        if math.prod(sizes) > MOST_UNITS:
            raise ValueError(f"shape {sizes} has {math.prod(sizes):,} units; the most is {MOST_UNITS:,}")
        wraps = tuple(wrap) if isinstance(wrap, Sequence | np.ndarray) else (wrap,) * len(sizes)
        if len(wraps) != len(sizes) or not all(isinstance(one, bool | np.bool_) for one in wraps):
            raise ValueError(f"wrap must be True, False, or one of them for each of {len(sizes)} axes, got {wrap!r}")
        if kind not in LATTICES:
            raise ValueError(f"lattice must be 'rect' or 'hex', got {kind!r}")
        if kind == "hex" and len(sizes) != 2:
            raise ValueError(f"a 'hex' lattice has two axes, but shape is {sizes}")
        if kind == "hex" and wraps[0] and sizes[0] % 2:
            raise ValueError(f"a 'hex' lattice wraps only with an even number of rows, but shape is {sizes}")
        return _shared(sizes, kind, tuple(bool(one) for one in wraps))

    @property
    def units(self) -> int:
        return math.prod(self.shape)

    @functools.cached_property
    def indices(self) -> Int[np.ndarray, "units axes"]:
        """Each unit's whole-number coordinates: (row, column) on two axes."""
        return _frozen(np.indices(self.shape).reshape(len(self.shape), -1).T)

    @functools.cached_property
    def positions(self) -> Float[np.ndarray, "units axes"]:
        """Each unit's place in space, in the order of the axes: (y, x) on two."""
        return _frozen(self.steps.T * np.sqrt(self.squared_spacing))

    @property
    def squared_spacing(self) -> tuple[float, ...]:
        """Of one step along each axis. Unlike the spacing it is exact in float32, so a circle's edge is too."""
        return (0.75, 1.0) if self.kind == "hex" else (1.0,) * len(self.shape)

    @functools.cached_property
    def steps(self) -> Float[np.ndarray, "axes units"]:
        """Coordinates in steps along each axis, with the half step of a hexagonal lattice's odd rows."""
        steps = np.array(self.indices.T, np.float64, order="C")
        if self.kind == "hex":
            steps[1] += steps[0] % 2 / 2
        return _frozen(steps)

    def squared_distances(self, unit: ArrayLike) -> Float[Array, "*batch units"]:
        """From one unit, or each of an array of them, to every unit, the short way round wrapped axes."""
        total: Any = 0
        for steps, size, wraps, spacing in zip(self.steps, self.shape, self.wrap, self.squared_spacing, strict=True):
            along = jnp.asarray(steps, float)
            origin = along.at[unit].get(mode="promise_in_bounds", wrap_negative_indices=False)
            here, there = jnp.broadcast_arrays(along, origin[..., None])
            total += spacing * squared_offset(here, there, size if wraps else None)
        return total

    def neighbors(self, diagonal: bool = False) -> tuple[Int[np.ndarray, "units most"], Bool[np.ndarray, "units most"]]:
        """Each unit's neighbors, and which entries are real. The others, beyond an edge, hold the unit itself.

        A rectangular lattice of two axes gives 4, or 8 with `diagonal`. A hexagonal one always gives 6.
        """
        return _neighbors(self, diagonal and self.kind == "rect")

    def edges(self, diagonal: bool = False) -> Int[np.ndarray, "edges 2"]:
        """Each pair of neighbors once, the lower unit first."""
        table, real = self.neighbors(diagonal)
        units, slots = np.nonzero(real & (table > np.arange(self.units)[:, None]))
        return np.stack([units, table[units, slots]], axis=1)

    def adjacent(self, first: Any, second: Any, diagonal: bool = False) -> Bool[np.ndarray, "..."]:
        """Whether the units of each pair are neighbors."""
        first, second = np.asarray(first), np.asarray(second)
        return (self.neighbors(diagonal)[0][first] == second[..., None]).any(-1) & (first != second)


def squared_offset(here: Array, there: Array, period: float | None) -> Array:
    """The squared distance between coordinates on a line, or on a circle of length `period`."""
    offset = here - there
    if period is not None:
        offset = jnp.abs(offset)
        offset = jnp.where(offset < period - offset, offset, period - offset)
    return jax.lax.square(offset)


_shared = functools.lru_cache(maxsize=64)(Lattice)


@functools.lru_cache(maxsize=64)
def _neighbors(lattice: Lattice, diagonal: bool) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(lattice.units)
    columns: list[np.ndarray] = []
    for move in _moves(lattice, diagonal):
        there = lattice.indices + move
        inside = ((there >= 0) & (there < lattice.shape) | lattice.wrap).all(1)
        column = np.where(inside, np.ravel_multi_index(tuple(there.T), lattice.shape, mode="wrap"), own)
        if any(wraps and size <= 2 for wraps, size in zip(lattice.wrap, lattice.shape, strict=True)):
            # Both ways round so short an axis lead to the same unit.
            column = np.where(np.any([column == earlier for earlier in columns], axis=0), own, column)
        columns.append(column)
    table = np.stack(columns, axis=1).astype(np.int32)
    return _frozen(table), _frozen(table != own[:, None])


def _moves(lattice: Lattice, diagonal: bool) -> list[np.ndarray]:
    """The change of coordinates that leads to each neighbor: for all units alike, or for each."""
    if lattice.kind == "hex":
        shift = lattice.indices[:, :1] % 2 * [0, 1]
        moves = [(-1, -1), (-1, 0), (0, -1), (0, 1), (1, -1), (1, 0)]
        return [np.add(move, shift * abs(move[0])) for move in moves]
    around = map(np.array, itertools.product((-1, 0, 1), repeat=len(lattice.shape)))
    return [move for move in around if move.any() and (diagonal or np.abs(move).sum() == 1)]


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
