"""What a fast path is, and which ones a model gets.

A fast path is a subclass of a model that overrides a method with a faster way to the same result. It names the methods
that it stands in for: those whose work it does without calling them. `accelerated` mixes into a model's class each path
for which that class overrides none of them. A path goes just before the class that it extends, so the caller's own
methods come first, and their `super()` calls reach the fast code.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from jaxcomp.core.device import on_cpu


class FastPath(NamedTuple):
    """The class of a fast path, and the arguments of `fast_path`."""

    cls: type
    stands_in_for: tuple[str, ...]
    cpu_only: bool
    on_host: tuple[str, ...]
    suits: Callable[[Any, Any], bool]


FAST_PATHS: list[FastPath] = []


def fast_path[M](
    *stands_in_for: str,
    cpu_only: bool = False,
    on_host: tuple[str, ...] = (),
    suits: Callable[[Any, Any], bool] = lambda model, data: True,
) -> Callable[[type[M]], type[M]]:
    """Enter a subclass of a model as a fast path. Of two paths for one model, the later one comes first.

    Args:
        stands_in_for: The methods that it bypasses, or whose working it relies on. Private methods always count.
        cpu_only: Whether it would be slower than the plain code on an accelerator.
        on_host: Which of `init`, `advance`, `finish` and `measure` the driver must call uncompiled, one run at a time.
            The path has to fall back on the plain method when its arguments are traced.
        suits: Whether it applies to a model and its data, judging by their structure and shapes alone.
    """

    def enter(cls: type[M]) -> type[M]:
        inherited = {name for base in cls.__mro__[1:] for name in vars(base)}
        private = sorted(name for name in inherited if name.startswith("_") and not name.endswith("__"))
        FAST_PATHS.append(FastPath(cls, (*stands_in_for, *private), cpu_only, on_host, suits))
        return cls

    return enter


def accelerated[M](model: M, data: Any = None) -> M:
    """The same model, with every fast path that holds for its class, this data and the device."""
    plain: Any = getattr(model, "plain_class", type(model))
    is_cpu = on_cpu()
    paths = (path for path in paths_for(plain) if (is_cpu or not path.cpu_only) and path.suits(model, data))
    return recast(model, with_paths(plain, tuple(paths), is_cpu))


def recast[M](model: M, cls: type) -> M:
    """A model's fields in an instance of another class, without checking them again."""
    other: Any = object.__new__(cls)
    vars(other).update(vars(model))
    return other


def is_users(model: Any, name: str) -> bool:
    """Whether a member of a model comes from outside the library."""
    return not next(cls for cls in type(model).__mro__ if name in vars(cls)).__module__.startswith("jaxcomp.")


@functools.cache
def paths_for(cls: type) -> list[FastPath]:
    """The fast paths for which a class overrides none of the methods that they stand in for."""

    def holds(path: FastPath) -> bool:
        base = path.cls.__mro__[1]
        return issubclass(cls, base) and all(getattr(cls, name) is getattr(base, name) for name in path.stands_in_for)

    return list(filter(holds, FAST_PATHS))


@functools.cache
def with_paths(cls: type, paths: tuple[FastPath, ...], is_cpu: bool) -> type:
    """A class for each kind of device, since JAX keeps its traces by class and the search differs between them."""
    bases = []
    for base in cls.__mro__:
        bases += [*(path.cls for path in reversed(paths) if path.cls.__mro__[1] is base), base]
    on_host = {method for path in paths for method in path.on_host}
    return type(
        cls.__name__,
        tuple(bases),
        {"plain_class": cls, "fast_paths": paths, "on_host": on_host, "__module__": __name__},
    )
