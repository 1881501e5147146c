"""A file's bytes, and the format that they start with. A file's name says nothing here."""

import io
import zipfile
from pathlib import Path

import pandas as pd

from jaxcomp.core.replaceable import replaceable
from jaxcomp.host.machine import memory

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\xfd7zXZ": "xz", b"PK\x03\x04": "zip"}
_FORMATS = {b"\x93NUMPY": "npy", b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}
_SHARE_OF_MEMORY = 8  # Parsing takes several times a table's size.


@replaceable
def read_pipe(path: Path) -> bytes:
    """The bytes of something that can be read only once. A command remembers them, since it looks twice."""
    return path.read_bytes()


def read_content(path: Path) -> bytes:
    """The bytes of a file or a pipe, decompressed."""
    content = path.read_bytes() if path.is_file() else read_pipe(path)
    compression, most = _starting(content, _COMPRESSIONS), memory() // _SHARE_OF_MEMORY
    try:
        if compression is None or (compression == "zip" and _is_workbook(content)):
            return content
        with pd.io.common.get_handle(io.BytesIO(content), "rb", compression=compression, is_text=False) as opened:
            content = opened.handle.read(most)
    except Exception as error:  # Each kind of compression has errors of its own.
        raise ValueError(f"this {compression} file cannot be unpacked: {error}") from None
    if len(content) == most:
        raise ValueError(f"it unpacks to over {most / 1e9:.1f} GB, which is too much to parse in this memory")
    return content


def format_of(content: bytes) -> str:
    """One of `npy`, `parquet`, `xlsx`, `xls` and `text`."""
    return _starting(content, _FORMATS) or "text"


def as_string(content: bytes, encoding: str, errors: str = "strict") -> str:
    """Text in which every kind of line end has become a newline."""
    return io.TextIOWrapper(io.BytesIO(content), encoding, errors).read()


def _starting(content: bytes, kinds: dict[bytes, str]) -> str | None:
    return next((kind for start, kind in kinds.items() if content.startswith(start)), None)


def _is_workbook(content: bytes) -> bool:
    return "[Content_Types].xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()
