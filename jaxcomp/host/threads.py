"""Work spread over threads, which NumPy and compiled code leave free to run at once."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax

from jaxcomp.host.machine import cores

_SETTINGS: tuple[Any, ...] = (
    jax.enable_x64,
    jax.default_device,
    jax.default_matmul_precision,
    jax.numpy_dtype_promotion,
    jax.numpy_rank_promotion,
    jax.debug_nans,
)


def with_caller_config[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """`function`, run on any thread under JAX's `with` settings that hold here and now, which belong to one thread."""
    values = [setting.value for setting in _SETTINGS]

    @functools.wraps(function)
    def configured(*args: P.args, **kwargs: P.kwargs) -> T:
        with contextlib.ExitStack() as stack:
            for setting, value in zip(_SETTINGS, values, strict=True):
                if setting.value != value:
                    stack.enter_context(setting(value))
            return function(*args, **kwargs)

    return configured


def threaded_map[T](function: Callable[[Any], T], items: Sequence[Any], threads: int | None = None) -> Iterator[T]:
    """`map` with a thread for each core. Only a few results wait at a time, so that they can be large."""
    threads = min(threads or cores(), len(items))
    if threads <= 1:
        yield from map(function, items)
        return
    configured, pool = with_caller_config(function), ThreadPoolExecutor(threads)
    pending: deque[Future[T]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(configured, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
