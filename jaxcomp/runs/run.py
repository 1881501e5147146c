"""The result of one run."""

__lazy_modules__ = ["pandas"]

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any, Literal

import jax
import numpy as np
import pandas as pd

from jaxcomp.core.arrays import is_traced, precision_of
from jaxcomp.data.encoding import Encoding
from jaxcomp.fast import accelerated
from jaxcomp.runs.archive import write_archive
from jaxcomp.runs.points import Point, label_text

Status = Literal["finished", "stopped", "diverged"]
VALIDATION = "validation_"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trained model with its scores.

    Attributes:
        model: The model with every default filled in, in the caller's units.
        labels: The point that named this run, with its seed.
        status: `"finished"`, `"stopped"` before its last step, or `"diverged"`.
        step: How many steps it had taken when it was scored.
        metrics: Scores on the training data, and as `validation_<metric>` on the validation data.
        details: Arrays measured on the training data, such as each unit's hits.
        encoding: The columns, scaling and classes of the training data.
        internal_model: `model` in the centered and scaled units in which it trained.
        internal_state: `state` in those units.
        records: The rows of `history`.
        snapshots: With `snapshots=True`, a `Run` for each row of `history`.
        provenance: The data's hash, the library versions, the device and the precision.
    """

    model: Any
    labels: Point
    status: Status
    step: int
    metrics: dict[str, Any]
    details: dict[str, Any]
    encoding: Any
    internal_model: Any
    internal_state: Any
    records: tuple[dict[str, Any], ...] = ()
    snapshots: tuple["Run", ...] = ()
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def state(self) -> Any:
        """The trained state in the caller's units, as NumPy arrays."""
        return self.internal_model.export(self.internal_state, self.encoding)

    @property
    def seed(self) -> int:
        return self.labels["seed"]

    @functools.cached_property
    def history(self) -> pd.DataFrame:
        """With `every`, the metrics at step 0, at each multiple and at the end, beside a column `step`."""
        return pd.DataFrame(list(self.records) or {"step": []})

    def predict(self, x: Any) -> Any:
        """The model's answer for each row: a map's winning unit, a network's number or class."""
        with precision_of(self.internal_state):
            answers = accelerated(self.internal_model).answer(self._usable_state(), x, self.encoding)
        return jax.tree.map(lambda array: np.asarray(array) if isinstance(array, jax.Array) else array, answers)

    def as_function(self) -> Callable[[Any], Any]:
        """`predict` as a pure function of the caller's rows, for `jit`, `vmap` and `grad`.

        JAX has no text, so classes that are not numbers come as their positions in `encoding.classes`. A row that has
        no answer gets -1.
        """
        model, state, encoding = accelerated(self.internal_model), self._usable_state(), self.encoding
        if not isinstance(encoding, Encoding):
            return jax.jit(lambda x: model.answer(state, x, encoding))
        if encoding.classes is not None and not _fit_in_jax(encoding.classes):
            encoding = dataclasses.replace(encoding, classes=np.arange(len(encoding.classes)))
        scaling = encoding.x
        unscaled = dataclasses.replace(scaling, offset=0 * scaling.offset, scale=np.ones_like(scaling.scale))

        @functools.partial(jax.jit, static_argnums=1)
        def answer(x: Any, is_encoded: bool) -> Any:
            answers = model.answer(state, x, dataclasses.replace(encoding, x=unscaled) if is_encoded else encoding)
            return jax.tree.map(jax.numpy.asarray, answers)

        def function(x: Any) -> Any:
            if is_traced(x):
                return answer(x, False)
            # These rows are centered on the host, before JAX rounds them to float32.
            with precision_of(state):
                answers = answer(scaling.encode(x), True)
            return jax.tree.map(lambda array: jax.numpy.asarray(np.asarray(array)), answers)

        return function

    def probabilities(self, x: Any) -> Any:
        """A classifier's probability of each class in `encoding.classes`, for each row."""
        return accelerated(self.internal_model).probabilities(self._usable_state(), x, self.encoding)

    def save(self, path: str | os.PathLike) -> None:
        """Write the run to an `.npz` file, all at once or not at all. Read it back with `load`."""
        write_archive(path, {"kind": "run", "runs": [self]})

    def _usable_state(self) -> Any:
        if self.status == "diverged":
            raise ValueError("this run diverged, so it cannot predict; try a lower rate")
        return self.internal_state

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={label_text(value)}" for name, value in (self.labels | self.metrics).items())
        return f"Run({type(self.model).__name__}, {self.status}, {values})"


def _fit_in_jax(labels: np.ndarray) -> bool:
    """Whether JAX can hold these labels exactly."""
    return labels.dtype.kind in "biuf" and bool(
        (labels.astype(jax.dtypes.canonicalize_dtype(labels.dtype)) == labels).all()
    )
