"""Exchanges between the processes of `jax.distributed`. Every process must make the same calls in the same order."""

from typing import Any

import jax
import numpy as np

_SMALLEST_PIECE, _LARGEST_PIECE = 2**12, 2**24


class OtherProcessFailed(RuntimeError):
    """After this, another exchange could only hang."""


def gather(tree: Any) -> Any:
    """Each array stacked over the processes, in their order."""
    from jax.experimental.multihost_utils import process_allgather

    try:
        return process_allgather(tree)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise OtherProcessFailed(f"another process has died or cannot be reached: {error}") from None


def gather_bytes(message: bytes) -> list[bytes]:
    """Every process's message. They travel in pieces of a few sizes, since each size compiles."""
    lengths = gather(np.array(divmod(len(message), _LARGEST_PIECE), np.int32)) @ np.array([_LARGEST_PIECE, 1])
    size = _SMALLEST_PIECE
    while size < min(lengths.max(), _LARGEST_PIECE):
        size *= 16
    starts = range(0, lengths.max(), size)
    pieces = [gather(np.frombuffer(message[start : start + size].ljust(size), np.uint8)) for start in starts]
    return [b"".join(piece[process].tobytes() for piece in pieces)[:length] for process, length in enumerate(lengths)]
