"""Rows that are read and encoded a part at a time, for data larger than memory or split over devices and processes."""

import dataclasses
import io
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import float_dtype, has_nan
from jaxcomp.core.device import usable_devices
from jaxcomp.core.rows import Rows
from jaxcomp.data.dataset import Dataset, checked_weight
from jaxcomp.data.encoding import Encoding, Scaling, part_slices
from jaxcomp.host.collective import OtherProcessFailed, gather_bytes
from jaxcomp.host.threads import threaded_map


@dataclasses.dataclass(frozen=True, eq=False)
class Stream:
    """The caller's rows, left where they are.

    Attributes:
        rows: `x` in the caller's units, with its label codes and weights.
        scaling: Encodes each part.
        distributed: Whether the processes of `jax.distributed` each take a share of the parts.
    """

    rows: Rows
    scaling: Scaling
    distributed: bool

    @staticmethod
    def open(dataset: Dataset, encoding: Encoding) -> "Stream":
        x, y = dataset.inputs_and_targets()
        weight = checked_weight(dataset.sample_weight)
        columns: tuple[Any, Any, Any] = (
            encoding.x.matrix(x),
            None if y is None else encoding.encode_target(y),
            None if weight is None else weight.astype(float_dtype()),
        )
        rows = Rows(*columns, classes=None if encoding.classes is None else len(encoding.classes))
        return Stream(rows, encoding.x, dataset.distributed and jax.process_count() > 1)

    def map[T](self, function: Callable[[Rows], T]) -> Iterator[T]:
        """`function` of each of this process's parts, in order. The parts take turns on the local devices."""
        parts, devices = part_slices(self.rows.x.shape), usable_devices()
        if self.distributed:
            parts = parts[jax.process_index() :: jax.process_count()]

        def apply(place: int) -> T:
            part = parts[place]
            x, y, weight = (None if column is None else column[part] for column in self.rows)
            x = self.scaling.encode_matrix(x, part.start)
            rows = Rows(x, y, weight, complete=not has_nan(x), classes=self.rows.classes)
            with jax.default_device(devices[place % len(devices)]):
                return jax.device_get(function(rows))

        # One more thread reads ahead while accelerators work. On a CPU, each part already fills the cores.
        return threaded_map(apply, range(len(parts)), len(devices) + (devices[0].platform != "cpu"))

    def gathered(self, arrays: dict[str, Any]) -> list[dict[str, np.ndarray]]:
        """These arrays from each process."""
        if not self.distributed:
            return [arrays]
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        received = [dict(np.load(io.BytesIO(message))) for message in gather_bytes(buffer.getvalue())]
        if any("json" in message for message in received):  # The driver's message that tells of a failure.
            raise OtherProcessFailed("another process has failed")
        return received
