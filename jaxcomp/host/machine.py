"""The cores and memory that this process may use."""

import functools
import os
import sys
from pathlib import Path

_UNKNOWN_MEMORY = 16 * 2**30


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def memory() -> int:
    """Bytes: the machine's memory, or a container's or `ulimit`'s cap if that is lower."""
    if sys.platform == "win32":
        return _UNKNOWN_MEMORY
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (cap := container.read_text().strip()).isdigit():
        limits.append(int(cap))
    return min(limit for limit in limits if limit > 0)


def require_memory(size: float, what: str) -> None:
    """Refuse a request of `size` bytes that cannot fit, before anything tries to allocate it."""
    if size > memory():
        raise ValueError(f"{what} needs {size / 1e9:,.1f} GB of memory, and there is {memory() / 1e9:,.1f} GB")
