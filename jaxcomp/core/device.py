"""The devices that code is compiled for, here and now."""

from typing import Any

import jax


def usable_devices() -> list[Any]:
    """All of this process's devices, unless the caller chose one with `jax.default_device`."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def platform() -> str:
    """The kind of device that runs train on: `"cpu"`, `"gpu"` or `"tpu"`."""
    return usable_devices()[0].platform


def on_cpu() -> bool:
    return platform() == "cpu"


def cpu_device() -> Any:
    """The CPU, or None if `JAX_PLATFORMS` leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None
