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
from jaxcomp.core.device import usable_devices
from jaxcomp.data.columns import as_pandas, is_frame
from jaxcomp.data.dataset import Dataset, split_pair

DATA_PARTS = ("data", "validation", "labels", "sample_weight", "scale")
_FORMS = ("masks", "column types", "streaming")  # The first release did not record these.


def provenance(dataset: Dataset) -> dict[str, Any]:
    parts = {part: value for part in DATA_PARTS if (value := getattr(dataset, part)) is not None}
    tables = [as_pandas(table) for value in parts.values() for table in split_pair(value)]
    masks = tuple(
        (place, table.mask) for place, table in enumerate(tables) if np.ma.isMaskedArray(table) and table.mask.any()
    )
    categories = [[str(n) for n, kind in t.dtypes.items() if kind.name == "category"] for t in filter(is_frame, tables)]
    parts |= dict(zip(_FORMS, (masks, repr(categories), dataset.streams), strict=True))
    hashes = {part: digest(value) for part, value in parts.items()}
    device = f"{usable_devices()[0].device_kind} ({platform.machine()})"
    return {"hashes": hashes, "versions": _versions(), "device": device, "precision": float_dtype().name}


def changed_parts(saved: dict[str, str], hashes: dict[str, str]) -> list[str]:
    """The names of the hashes that differ."""
    compared = [part for part in saved | hashes if part in saved or part not in _FORMS]
    return [part for part in compared if saved.get(part) != hashes.get(part)]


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
    elif is_frame(value := as_pandas(value)):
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
