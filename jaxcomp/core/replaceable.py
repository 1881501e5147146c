"""Small functions for which a caller may substitute an equivalent, while it traces a model.

This is how a model's equations are written once, yet compile to a fast loop or to a differentiable one.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_replacements: contextvars.ContextVar[Mapping[Any, Any]] = contextvars.ContextVar("replacements")


def replaceable[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Let `replacing` substitute another function for this one, which stays available as `__wrapped__`."""

    @functools.wraps(function)
    def current(*args: P.args, **kwargs: P.kwargs) -> T:
        return _replacements.get({}).get(current, function)(*args, **kwargs)

    return current


@contextlib.contextmanager
def replacing(replacements: Mapping[Any, Any]) -> Iterator[None]:
    """Within this context and on this thread, a call of each key goes to its value."""
    token = _replacements.set({**_replacements.get({}), **replacements})
    try:
        yield
    finally:
        _replacements.reset(token)
