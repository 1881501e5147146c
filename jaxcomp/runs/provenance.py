"""What a result depends on besides its settings: the data, the libraries and the device."""

import dataclasses
import functools
import importlib.metadata
import platform
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import xxhash

from jaxcomp.core.arrays import float_dtype
from jaxcomp.data.dataset import Dataset

DATA_PARTS = ("data", "validation", "labels", "sample_weight", "scale")


def provenance(dataset: Dataset) -> dict[str, Any]:
    hashes = {part: digest(value) for part in DATA_PARTS if (value := getattr(dataset, part)) is not None}
    device = f"{jax.local_devices()[0].device_kind} ({platform.machine()})"
    return {"hashes": hashes, "versions": _versions(), "device": device, "precision": float_dtype().name}


@functools.cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "jax": jax.__version__, "numpy": np.__version__}
    for package in ("jaxcomp", "jaxlib", "optax", "scipy"):
        versions[package] = next((found.version for found in importlib.metadata.distributions(name=package)), "unknown")
    return versions


def digest(value: Any) -> str:
    hashed = xxhash.xxh3_128()
    for piece in _pieces(value):
        hashed.update(piece)
    return hashed.hexdigest()


def _pieces(value: Any) -> Iterator[Any]:
    """Bytes that identify a value, without copying a large array."""
    if dataclasses.is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    elif hasattr(value, "columns"):
        value = tuple((str(name), value[name]) for name in value.columns)
    elif isinstance(value, dict):
        value = tuple(value.items())
    elif isinstance(value, list) and value and np.ndim(value[0]) > 1:
        value = tuple(value)  # Images may differ in size.
    if isinstance(value, tuple):
        for item in value:
            yield from _pieces(item)
        return
    array = np.atleast_1d(np.asarray(value))
    if array.dtype.kind not in "biufc":
        yield repr([getattr(item, "__name__", item) for item in array.ravel().tolist()]).encode()
        return
    yield f"{array.dtype}{array.shape}".encode()
    rows = max(1, 2**24 // max(1, array[:1].nbytes))
    for start in range(0, len(array), rows):
        yield np.ascontiguousarray(array[start : start + rows]).data
