"""Fingerprints of the caller's own functions and classes: their code, and the values that they read.

Installed libraries count by name alone, since a run records their versions.
"""

import contextlib
import dataclasses
import dis
import functools
import os
import site
import sys
import sysconfig
import types
import weakref
from collections.abc import Iterable, Iterator
from numbers import Number
from typing import Any

import jax
import numpy as np

from jaxcomp.core.pytree import is_array
from jaxcomp.fast.registry import paths_for
from jaxcomp.runs.provenance import digest

_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
)
_SPECIAL_METHODS = ("__call__", "__post_init__", "__getattr__", "__getitem__")
_READS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")

_as_compiled: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def own_code(value: Any) -> Iterator[Any]:
    """The functions within a model, and those of its classes that are not the library's."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        if not _is_library_module(type(value).__module__):
            yield type(value)
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from own_code(item)
    elif callable(value):
        yield value


def fingerprint(code: Any) -> str:
    """It changes with the code, its defaults, and the globals and closed-over values that it reads, to any depth."""
    return digest("\n".join(_parts(code, {})))


def current_fingerprint(code: Any) -> str:
    """`fingerprint` for code that is about to be traced. If that has changed, what was compiled is thrown away.

    JAX keeps compiled code by a function's identity, and would go on using a global's earlier value.
    """
    current = fingerprint(code)
    with contextlib.suppress(TypeError):  # Some built-in functions take no weak reference, and never change.
        if _as_compiled.setdefault(code, current) != current:
            _as_compiled[code] = current
            paths_for.cache_clear()
            jax.clear_caches()
    return current


@functools.cache
def _is_library_module(name: str) -> bool:
    if name.partition(".")[0] in ("jaxcomp", *sys.builtin_module_names):
        return True
    return (getattr(sys.modules.get(name), "__file__", None) or "").startswith(_LIBRARY_FOLDERS)


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Text that identifies a value in any process."""
    if value is None or isinstance(value, Number | str | bytes | range | os.PathLike | np.generic | np.dtype):
        yield repr(value)
    elif isinstance(value, jax.core.Tracer):
        yield "traced"
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield digest(jax.random.key_data(value))
    elif is_array(value) or hasattr(type(value), "to_numpy"):
        yield digest((value, np.ma.getmask(value) if is_array(value) else None))
    elif isinstance(value, set | frozenset):
        yield from sorted(map(fingerprint, value))
    else:
        yield value.__qualname__ if isinstance(value, type) else type(value).__qualname__
        # Whether two equal tuples are one object is up to Python, so it must not show.
        if id(value) not in seen or isinstance(value, tuple):
            seen[id(value)] = value  # Holding the value keeps its id unique.
            for inner in _contents(value):
                yield from _parts(inner, seen)


def _contents(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list):
        return (len(value), *value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names, value.co_varnames
    if isinstance(value, types.FunctionType):
        return _function_contents(value)
    if isinstance(value, type):
        return [_members(cls) for cls in value.__mro__ if not _is_library_module(cls.__module__)]
    if isinstance(value, types.ModuleType | types.BuiltinFunctionType | np.ufunc):
        return [value.__name__]
    if dataclasses.is_dataclass(value):
        return type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))
    if not _is_library_module(type(value).__module__) or type(value).__name__.endswith("Namespace"):
        return type(value), getattr(value, "__dict__", None)
    # Of a library's object, such as a jitted function, only what it wraps counts. The rest may be locks or logs.
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    return [getattr(value, name, None) for name in ("__wrapped__", "__func__", "__self__")]


def _members(cls: type) -> dict[str, Any]:
    """Fields are left out, since a model's own values are compared, and not their defaults."""
    skipped = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else ()
    members = sorted(vars(cls).items())
    return {n: one for n, one in members if n not in skipped and (n in _SPECIAL_METHODS or not n.startswith("__"))}


def _function_contents(function: types.FunctionType) -> list[Any]:
    closed_over = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
    if _is_library_module(function.__globals__.get("__name__", "")):
        # Such as the numbers of an optax schedule, or the caller's function under `vmap`.
        return [function.__name__, closed_over if "<locals>" in function.__code__.co_qualname else None]
    scope, used = function.__globals__, list(_instructions(function.__code__))
    read: list[Any] = [
        *closed_over,
        *(scope.get(one.argval) for one in used if one.opname in ("LOAD_GLOBAL", "LOAD_NAME")),
    ]
    read = [one.resolve() if type(one).__name__ == "lazy_import" else one for one in read]
    modules = [vars(one) for one in read if isinstance(one, types.ModuleType) and not _is_library_module(one.__name__)]
    read += [module.get(one.argval) for module in modules for one in used if one.opname in _READS_ATTRIBUTE]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, read]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Those of inner functions too."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)
