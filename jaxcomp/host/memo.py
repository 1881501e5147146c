"""Results that runs on different threads can share, such as the k-means of one seed."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from jaxcomp.core.arrays import size_in_bytes
from jaxcomp.host.machine import memory


class Memo:
    """`memo(key, compute)` calls `compute()` once for each key. The oldest results go when memory gets short."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._computing: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}
        self._size = 0

    def __call__[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._computing.setdefault(key, threading.Lock()):
            with self._lock:
                if key in self._results:
                    return self._results[key]
            result = compute()
            with self._lock:
                while self._results and self._size > memory() / 16:
                    self._size -= size_in_bytes(self._results.pop(next(iter(self._results))))
                self._results[key] = result
                self._size += size_in_bytes(result)
            return result


_memos: dict[int, Memo] = {}


def memo_of(array: Any) -> Memo:
    """The memo of what is computed from an array, such as a sweep's rows. It lasts as long as the array."""
    new = Memo()
    if (memo := _memos.setdefault(id(array), new)) is new:
        weakref.finalize(array, _memos.pop, id(array), None)
    return memo
