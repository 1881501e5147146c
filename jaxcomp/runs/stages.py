"""The four stages of one run, which the driver batches and `train` chains.

Each is named after the model's method that it calls, and takes the model, the two words of the run's key, a state and
the data.
"""

from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxcomp.core.model import Model
from jaxcomp.core.sampling import key_from


def training_key(key: Array | np.ndarray) -> PRNGKeyArray:
    """Training draws other numbers than the start did."""
    return key_from(key + np.array([1, 0], np.uint32))


def init(model: Model, key: Array, state: None, data: Any) -> Any:
    # A weakly typed leaf turns strong in the first step, which would compile the loop twice.
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), model.init(key_from(key), data))


def advance(model: Model, key: Array, state: Any, data: Any, start: Any, stop: Any) -> tuple[Any, Any]:
    state = model.advance(state, training_key(key), data, start, stop)
    return state, model.done(state)


def finish(model: Model, key: Array, state: Any, data: Any) -> Any:
    return model.finish(state, data)


def measure(model: Model, key: Array, state: Any, data: Any) -> Any:
    return OrderedDict(model.measure(state, data))  # JAX would sort the keys of a plain dict.
