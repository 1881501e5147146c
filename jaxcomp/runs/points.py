"""Points: the dicts of labels that name the runs of a sweep."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from jaxcomp.core.optimizer import Optimizer
from jaxcomp.core.pytree import is_array

Point = dict[str, Any]

REPEATS = ("seed", "fold")
"""The reserved labels, which repeat a setting instead of changing it."""

MOST_POINTS = 1_000_000


def grid(**axes: Any) -> list[Point]:
    """Every combination of the axes' values; the last axis varies fastest. A string or a number is one value.

    >>> grid(gain=[1, 2], seed=range(2))
    [{'gain': 1, 'seed': 0}, {'gain': 1, 'seed': 1}, {'gain': 2, 'seed': 0}, {'gain': 2, 'seed': 1}]
    """
    values = {name: axis if _is_axis(axis) else [axis] for name, axis in axes.items()}
    values = {name: axis if hasattr(axis, "__len__") else _limited(axis) for name, axis in values.items()}
    for name, axis in values.items():
        if len(axis) == 0:
            raise ValueError(f"the axis {name!r} has no values")
    count = math.prod(len(axis) for axis in values.values())
    if count > MOST_POINTS:
        raise ValueError(f"the grid has {count:,} points, and the limit is {MOST_POINTS:,}")
    return [dict(zip(values, point, strict=True)) for point in itertools.product(*values.values())]


def checked_points(points: Iterable[Mapping[str, Any]]) -> list[Point]:
    """New dicts, with NumPy's scalars as Python's."""
    if isinstance(points, Mapping):
        raise ValueError("points must be a list of dicts; to sweep every combination, pass grid(**axes)")
    listed = _limited(points)
    if not listed:
        raise ValueError("points is empty: there is nothing to run")
    if len(listed) > MOST_POINTS:
        raise ValueError(f"there are more than {MOST_POINTS:,} points, which is the limit")
    for point in listed:
        if not isinstance(point, Mapping):
            raise ValueError(f"each point must be a dict of labels, got {point!r}")
    return [{name: _plain(value) for name, value in point.items()} for point in listed]


def setting_of(point: Point) -> Point:
    """The labels without seed and fold."""
    return {name: value for name, value in point.items() if name not in REPEATS}


def identity(value: Any) -> Hashable:
    """Equal for equal points or labels, including those that cannot be hashed."""
    if isinstance(value, dict):
        return frozenset((name, identity(item)) for name, item in value.items())
    if is_array(value):
        return value.shape, np.asarray(value).tobytes()
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    return value if isinstance(value, Hashable) else id(value)


def grouped[T](items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    """The items whose keys are equal points or labels, in order of first appearance."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(identity(key(item)), []).append(item)
    return list(groups.values())


def label_text(value: Any) -> str:
    """A label in short, for tables and figures: `20x20`, `Exponential(0.5, 0.01)`."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, tuple):
        return ("x" if all(type(item) is int for item in value) else ",").join(map(label_text, value))
    if is_array(value):
        return f"array{value.shape}"
    if isinstance(value, Optimizer):
        arguments = (f"{name}={label_text(item)}" for name, item in (*value.numbers.items(), *value.fixed))
        return f"{label_text(value.factory)}({', '.join(arguments)})"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = (label_text(getattr(value, field.name)) for field in dataclasses.fields(value))
        return f"{type(value).__name__}({', '.join(fields)})"
    return getattr(value, "__name__", None) or str(value)


def _is_axis(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _limited(values: Iterable[Any]) -> list[Any]:
    return list(itertools.islice(values, MOST_POINTS + 1))


def _plain(value: Any) -> Any:
    is_scalar = isinstance(value, np.generic) or (is_array(value) and value.ndim == 0)
    return value.item() if is_scalar else value
