"""Trees of dataclasses and arrays in an `.npz` file with a JSON entry, and no pickle. See docs/formats.md."""

import contextlib
import dataclasses
import json
import math
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxcomp.core.pytree import check_values, is_array
from jaxcomp.core.replaceable import replacing
from jaxcomp.host.machine import require_memory

FORMAT, VERSION = "jaxcomp", 1


class UnknownName(ValueError):
    """A file names a class or function that the caller did not pass."""


@contextlib.contextmanager
def atomic_file(path: str | os.PathLike) -> Iterator[IO[bytes]]:
    """A binary file that replaces `path` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Packer:
    """Turns values into JSON, and sets their arrays and objects aside. What runs share is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, list[np.ndarray]] = {}
        self.objects: list[Any] = []
        self.names: dict[str, Any] = {}
        self._ends: dict[str, int] = {}
        self._seen: dict[int, tuple[Any, Any]] = {}

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) not in self._seen:
            self._seen[id(value)] = (value, self._pack_compound(value))  # Holding the value keeps its id unique.
        return self._seen[id(value)][1]

    def _pack_compound(self, value: Any) -> Any:
        if is_array(value):
            return self._pack_array(np.asarray(value))
        if isinstance(value, type):
            return {"name": self._name(value)}
        if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            fields = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
            packed = {field: self.pack(getattr(value, field)) for field in fields}
            self.objects.append({"class": self._name(type(value)), "fields": packed})
            return {"object": len(self.objects) - 1}
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple | range):
            return {"tuple": [self.pack(item) for item in value]}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.pack(item) for key, item in value.items()}}
        if isinstance(value, os.PathLike):
            return {"path": os.fspath(value)}
        if callable(value):
            return {"name": self._name(value)}
        raise ValueError(f"cannot save a {type(value).__name__}: use numbers, text, arrays or pytree classes")

    def _pack_array(self, array: np.ndarray) -> Any:
        if array.dtype.kind not in "biufc":
            return {"text": array.astype(str).tolist()}
        dtype = array.dtype.name
        start = self._ends.get(dtype, 0)
        self._ends[dtype] = start + array.size
        self.arrays.setdefault(dtype, []).append(array)
        return {"array": [dtype, start, list(array.shape)]}

    def _name(self, value: Any) -> str:
        name = getattr(value, "__name__", "<lambda>")
        if name == "<lambda>":
            raise ValueError("cannot save a lambda or a partial, which has no name to load it by; use a def")
        if self.names.setdefault(name, value) is not value:
            raise ValueError(f"cannot save two different classes or functions that are both named {name!r}")
        return name


def write_archive(path: str | os.PathLike, content: dict[str, Any]) -> None:
    with atomic_file(path) as file:
        write_entries(file, content)


def write_entries(file: IO[bytes], content: dict[str, Any]) -> None:
    packer = Packer()
    packed = packer.pack(content)
    document = {"format": FORMAT, "version": VERSION, "objects": packer.objects, "content": packed}
    entries = {"json": [np.frombuffer(json.dumps(document).encode(), np.uint8)], **packer.arrays}
    with zipfile.ZipFile(file, "w") as archive:
        for name, arrays in entries.items():
            dtype = np.dtype(arrays[0].dtype.name)
            header = {"descr": dtype.str, "fortran_order": False, "shape": (sum(array.size for array in arrays),)}
            # Array by array, so that a sweep is never in memory twice.
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array_header_1_0(entry, header)
                for array in arrays:
                    entry.write(array.astype(dtype, copy=False).tobytes())


def read_archive(file: IO[bytes], names: Mapping[str, Any], title: str) -> dict[str, Any]:
    """The content of a file. It can build only the classes in `names`, and calls no function."""
    with _refusing_damage(title):
        archive = zipfile.ZipFile(file)
    require_memory(sum(entry.file_size for entry in archive.infolist()), title)
    with _refusing_damage(title):
        document = json.loads(_read_entry(archive, "json").tobytes())
        if document["format"] != FORMAT:
            raise KeyError("format")
        newer = document["version"] > VERSION
    if newer:
        raise ValueError(f"{title} has format {document['version']}, from a newer jaxcomp; this one reads {VERSION}")
    with _refusing_damage(title), replacing({check_values: lambda *_: None}):
        return _Unpacker(archive, names).content(document)


def _read_entry(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    if archive.getinfo(f"{name}.npy").compress_type != zipfile.ZIP_STORED:
        raise TypeError("its entries are compressed")  # Stored entries cannot hold more than the file's own size.
    with archive.open(f"{name}.npy") as entry:
        return np.lib.format.read_array(entry, allow_pickle=False)


@contextlib.contextmanager
def _refusing_damage(title: str) -> Iterator[None]:
    try:
        yield
    except UnknownName:
        raise
    except Exception as error:
        raise ValueError(f"{title} is not a jaxcomp file, or is damaged: {error}") from error


class _Unpacker:
    def __init__(self, archive: zipfile.ZipFile, names: Mapping[str, Any]) -> None:
        self.archive, self.names = archive, names
        self.arrays: dict[str, np.ndarray] = {}
        self.objects: list[Any] = []

    def content(self, document: dict[str, Any]) -> dict[str, Any]:
        for packed in document["objects"]:
            cls = self.named(packed["class"])
            if not isinstance(cls, type):
                raise TypeError(f"{packed['class']} is no class")
            self.objects.append(cls(**{field: self.unpack(value) for field, value in packed["fields"].items()}))
        return dict(self.unpack(document["content"]))

    def named(self, name: str) -> Any:
        if name not in self.names:
            raise UnknownName(f"the file uses {name!r}, which is not part of jaxcomp: load(path, types=[{name}])")
        return self.names[name]

    def unpack(self, packed: Any) -> Any:
        match packed:
            case list():
                return [self.unpack(item) for item in packed]
            case {"tuple": items}:
                return tuple(self.unpack(item) for item in items)
            case {"dict": items}:
                return {key: self.unpack(item) for key, item in items.items()}
            case {"object": index}:
                return self.objects[index]
            case {"array": [dtype, start, shape]}:
                if dtype not in self.arrays:
                    self.arrays[dtype] = _read_entry(self.archive, dtype)
                return self.arrays[dtype][start : start + math.prod(map(int, shape))].reshape(shape)
            case {"text": items}:
                return np.array(items, str)
            case {"float": text}:
                return float(text)
            case {"path": text}:
                return Path(text)
            case {"name": name}:
                return self.named(name)
            case dict():
                raise TypeError(f"unknown entry {list(packed)}")
        return packed
