"""The decorator that makes a frozen dataclass a pytree, and the fields that check their own values."""

import dataclasses
import difflib
import functools
import math
import operator
import types
import typing
from collections.abc import Callable, Collection, Hashable, Iterable
from numbers import Integral, Real
from typing import Any, dataclass_transform

import jax
import numpy as np

from jaxcomp.core.replaceable import replaceable

BUILT_IN: dict[str, type] = {}
"""The library's own pytree classes by name: the only ones that a saved file can ask for unaided."""

_BOUNDS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}


def param(
    default: Any = dataclasses.MISSING,
    help: str = "",
    *,
    static: bool = False,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    choices: Collection[str] | None = None,
) -> Any:
    """A field of a `pytree` with its help text and its valid values.

    Args:
        default: The default value.
        help: One phrase, shown by the command line and the reference.
        static: The value sets an array's size, so each new one compiles again. An array given here is still a leaf.
        above: With `at_least`, `below` and `at_most`, bounds on a number, a tuple's items or a schedule's values.
        choices: The names that a string may take.
    """
    bounds = dict(zip(_BOUNDS, (above, at_least, below, at_most), strict=True))
    bounds = {name: bound for name, bound in bounds.items() if bound is not None}
    metadata = {"help": help, "static": static, "bounds": bounds, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass and a JAX pytree: a model, a state or a schedule.

    Numbers, arrays and other pytrees are leaves, so they can be swept without compiling again. Strings, functions,
    fields declared `bool` and fields marked `param(static=True)` are part of the structure. On construction, numbers
    are cast to their declared type and checked, and then `__post_init__` runs; neither happens when JAX rebuilds the
    object from its leaves.

    >>> @pytree
    ... class Halving:
    ...     start: float = param(1.0, "first value", above=0)
    ...     def __call__(self, progress):
    ...         return self.start * 0.5**progress
    >>> jax.tree.leaves(Halving(4))
    [4.0]
    """
    members: Any = cls
    post_init = getattr(cls, "__post_init__", None)
    members.__post_init__ = post_init or (lambda self: None)
    if not getattr(post_init, "settles_fields", False):
        members.__post_init__ = _settling_first(members.__post_init__)
    members.__eq__, members.__hash__ = _equal, _hash
    dataclasses.dataclass(frozen=True, eq=False)(cls)
    register(cls)
    if cls.__module__.startswith("jaxcomp."):
        BUILT_IN[cls.__name__] = cls
    return cls


def register(cls: type) -> None:
    """Make a dataclass known to JAX, unless it already is."""
    if not jax.tree_util.is_tree_node(cls):
        jax.tree_util.register_pytree_with_keys(cls, _flatten_with_keys, functools.partial(_unflatten, cls), _flatten)


@functools.cache
def declared_types(cls: type) -> dict[str, tuple[Any, ...]]:
    """The alternatives in each field's annotation: `(int, NoneType)` for `int | None`."""
    hints = typing.get_type_hints(cls)

    def alternatives(hint: Any) -> tuple[Any, ...]:
        if isinstance(hint, typing.TypeAliasType):
            return alternatives(hint.__value__)
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            return tuple(one for part in typing.get_args(hint) for one in alternatives(part))
        return (hint,)

    return {field.name: alternatives(hints[field.name]) for field in dataclasses.fields(cls)}


def suggestion(word: Any, known: Iterable[Any]) -> str:
    """The end of an error message about an unknown name: the nearest known one, or else all of them."""
    names = [str(name) for name in known]
    nearest = difflib.get_close_matches(str(word), names, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names[:30])}"


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | jax.Array)


def is_switch(value: Any) -> bool:
    return isinstance(value, Integral | np.bool_) and value in (0, 1)


def known_numbers(value: Any) -> tuple[Any, ...]:
    """The numbers in a constant, a tuple or a staircase, or a schedule's two ends, for checks on the host."""
    value = value.values if isinstance(getattr(value, "values", None), tuple) else value
    ends = value if isinstance(value, tuple) else (getattr(value, "start", value), getattr(value, "end", None))
    return tuple(number for number in ends if isinstance(number, int | float | np.number))


def _settling_first(post_init: Any) -> Any:
    def settle(self: Any) -> None:
        for field in dataclasses.fields(self):
            value = _cast(self, field, getattr(self, field.name))
            if "bounds" in field.metadata:
                _check(self, field, value)
                check_values(self, field, value)
            object.__setattr__(self, field.name, value)
        post_init(self)

    settle.settles_fields = True  # type: ignore[attr-defined]
    return settle


def _cast(owner: Any, field: dataclasses.Field, value: Any) -> Any:
    """`gain=10` and `gain=10.0` must stack to one dtype, and a static list must be hashable."""
    if isinstance(value, list) and field.metadata.get("static") and all(np.isscalar(item) for item in value):
        value = tuple(value)
    if isinstance(value, tuple) and tuple[int, ...] in declared_types(owner.__class__)[field.name]:
        return tuple(_whole(owner, field, item) if isinstance(item, Real) else item for item in value)
    if not isinstance(value, Real | np.bool_):
        return value
    declared = declared_types(owner.__class__)[field.name]
    if isinstance(value, bool | np.bool_):
        return bool(value) if bool in declared else value
    if int in declared and (isinstance(value, Integral) or float not in declared):
        return _whole(owner, field, value)
    return float(value) if float in declared else value


def _whole(owner: Any, field: dataclasses.Field, value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError(f"{type(owner).__name__}: {field.name} must be a whole number, got {value}")
    return int(value)


def _check(owner: Any, field: dataclasses.Field, value: Any) -> None:
    name = f"{type(owner).__name__}: {field.name}"
    choices = field.metadata["choices"]
    if isinstance(value, str):
        if choices is not None and value not in choices:
            raise ValueError(f"{name} cannot be {value!r}; {suggestion(value, choices)}")
        if choices is None and field.metadata["bounds"]:
            raise ValueError(f"{name} must be a number, got {value!r}")
        return
    if value is None and field.default is not None:
        if type(None) not in declared_types(owner.__class__)[field.name]:
            raise ValueError(f"{name} cannot be None")
        return
    if isinstance(value, tuple | list) and all(map(_is_single, declared_types(owner.__class__)[field.name])):
        raise ValueError(f"{name} must be a number or a schedule, got {value}; to try several values, use sweep")


@replaceable
def check_values(owner: Any, field: dataclasses.Field, value: Any) -> None:
    """Switches and bounds. Loading leaves this out, so that a stricter check never locks a saved file."""
    name = f"{type(owner).__name__}: {field.name}"
    takes_switches = declared_types(owner.__class__)[field.name] in ((bool,), (bool, tuple[bool, ...]))
    if takes_switches and not all(map(is_switch, value if isinstance(value, tuple) else (value,))):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    for number in known_numbers(value):
        if not math.isfinite(number):
            raise ValueError(f"{name} must be finite, got {value}")
        for relation, bound in field.metadata["bounds"].items():
            if not _BOUNDS[relation](number, bound):
                raise ValueError(f"{name} must be {relation.replace('_', ' ')} {bound}, got {value}")


def _is_single(declared: Any) -> bool:
    return declared in (int, float, type(None)) or getattr(declared, "__name__", "") == "Schedule"


def _is_static(cls: type, field: dataclasses.Field, kind: type) -> bool:
    """Whether a value of type `kind` in this field is structure."""
    if issubclass(kind, np.ndarray | jax.core.Tracer | jax.Array) or dataclasses.is_dataclass(kind):
        return False
    if kind is bool:
        return bool in declared_types(cls)[field.name]
    return issubclass(kind, str | Callable) or field.metadata.get("static", False)


@functools.cache
def _field_names(cls: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(cls))


@functools.cache
def _leaf_and_static_names(cls: Any, kinds: tuple[type, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Decided once for each combination of types, since a model is flattened on every compiled call."""
    pairs = zip(dataclasses.fields(cls), kinds, strict=True)
    static = tuple(field.name for field, kind in pairs if _is_static(cls, field, kind))
    return tuple(name for name in _field_names(cls) if name not in static), static


def _flatten(node: Any) -> tuple[list[Any], Hashable]:
    values = node.__dict__
    kinds: Any = tuple([type(values[name]) for name in _field_names(node.__class__)])
    names, static = _leaf_and_static_names(node.__class__, kinds)
    return [values[name] for name in names], (names, tuple([(name, values[name]) for name in static]))


def _flatten_with_keys(node: Any) -> tuple[list[tuple[Any, Any]], Hashable]:
    structure: Any
    children, structure = _flatten(node)
    return list(zip(map(jax.tree_util.GetAttrKey, structure[0]), children, strict=True)), structure


def _unflatten[T](cls: type[T], structure: Any, children: Iterable[Any]) -> T:
    names, fixed = structure
    node = object.__new__(cls)
    node.__dict__.update(fixed)
    node.__dict__.update(zip(names, children, strict=True))
    return node


def _equal(self: Any, other: Any) -> bool:
    if type(self) is not type(other):
        return False
    (leaves, structure), (other_leaves, other_structure) = jax.tree.flatten(self), jax.tree.flatten(other)
    return structure == other_structure and all(map(np.array_equal, leaves, other_leaves))  # type: ignore[operator]


def _hash(self: Any) -> int:
    leaves, structure = jax.tree.flatten(self)
    return hash((structure, *(np.asarray(leaf).item() for leaf in leaves if np.ndim(leaf) == 0)))
