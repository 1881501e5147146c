"""Whether a sweep trains on the accelerator or on the CPU's cores.

Each step on a GPU starts several kernels and waits for the host, however little it does, while a core takes a small
step in under a microsecond. So the GPU gets a sweep only if the steps of its runs, taken together, are large.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxcomp.core.arrays import size_in_bytes
from jaxcomp.core.device import cpu_device, on_cpu
from jaxcomp.host.machine import cores
from jaxcomp.models.growing import GrowingNeuralGas
from jaxcomp.models.ring import TSPRing
from jaxcomp.runs.batches import alike_jobs, state_shapes
from jaxcomp.runs.jobs import Job

_SERIAL = (TSPRing, GrowingNeuralGas)  # Their steps are long chains of operations on single numbers.
_LEAST_BYTES = 2**20  # An estimate of what a core reads in the time of a GPU's shortest step.


@contextlib.contextmanager
def on_fastest_device(jobs: Sequence[Job]) -> Iterator[None]:
    """Move the jobs to the CPU if it is faster for them, unless the caller chose a device with `jax.default_device`."""
    is_settled = on_cpu() or jax.default_device.value is not None or cpu_device() is None
    if is_settled or any(map(fills_an_accelerator, alike_jobs(jobs))):
        yield
        return
    with jax.default_device(cpu_device()):
        _move_data(jobs)
        yield


def fills_an_accelerator(alike: Sequence[Job]) -> bool:
    """Judging by the bytes that a core would go through, for one step of each of its runs."""
    model, data, *_, stream = alike[0].prepared
    if stream or isinstance(model, _SERIAL):
        return stream is not None
    read = jax.eval_shape(lambda: model.draw(jax.random.key(0), data, 0)) if alike[0].duration else data
    return size_in_bytes((state_shapes(alike[0]), read)) * -(-len(alike) // cores()) >= _LEAST_BYTES


def _move_data(jobs: Sequence[Job]) -> None:
    """Jobs that shared an array, or all that was prepared, still share it afterward."""
    originals = {id(job.prepared): job.prepared for job in jobs}
    arrays = {id(leaf): leaf for one in originals.values() for leaf in jax.tree.leaves((one.data, one.validation))}
    copies = {key: jax.device_put(np.asarray(leaf)) for key, leaf in arrays.items() if isinstance(leaf, jax.Array)}

    def moved(tree: Any) -> Any:
        return jax.tree.map(lambda leaf: copies.get(id(leaf), leaf), tree)

    new = {key: one._replace(data=moved(one.data), validation=moved(one.validation)) for key, one in originals.items()}
    for job in jobs:
        job.prepared = new[id(job.prepared)]
