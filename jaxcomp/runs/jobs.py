"""From points to jobs: each model is built, checked and prepared before anything is compiled."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import numpy as np

from jaxcomp.core.model import MOST_STEPS, Model, Prepared
from jaxcomp.core.pytree import is_array, suggestion
from jaxcomp.data.dataset import Dataset
from jaxcomp.data.encoding import Encoding
from jaxcomp.fast import accelerated
from jaxcomp.runs.folds import Folds
from jaxcomp.runs.own_code import current_fingerprint, fingerprint, own_code
from jaxcomp.runs.points import REPEATS, Point, identity, setting_of
from jaxcomp.runs.provenance import provenance
from jaxcomp.runs.run import VALIDATION, Run

_COLUMNS = ("status", "step", "run", "count", "failures")


@dataclasses.dataclass(frozen=True, eq=False)
class Progress:
    """How far a job has come. A checkpoint stores these.

    Attributes:
        labels, model, hashes: What was asked for, to refuse a checkpoint of something else.
        step: The last block boundary reached.
        leaves: Of the internal state at `step`; None before the start and after the end.
        width: Of the batch that it runs in. Another width may round differently.
        records, snapshots: The history so far.
        rungs: Its rank-deciding score at each round of successive halving.
        run: The result, once it has finished, diverged or been stopped.
    """

    labels: Point
    model: Any
    hashes: dict[str, str] = dataclasses.field(default_factory=dict)
    step: int = 0
    leaves: list[Any] | None = None
    width: int | None = None
    records: tuple[dict[str, Any], ...] = ()
    snapshots: tuple[Run, ...] = ()
    rungs: tuple[float, ...] = ()
    run: Run | None = None

    @property
    def started(self) -> bool:
        return bool(self.run or self.step or self.records)


@dataclasses.dataclass(eq=False)
class Source:
    """One data set of a sweep."""

    dataset: Dataset

    @functools.cached_property
    def provenance(self) -> dict[str, Any]:
        return provenance(self.dataset)


@dataclasses.dataclass(eq=False)
class Job:
    """One run to be. A worker replaces `progress` as a whole, so that a checkpoint never sees half an update."""

    prepared: Prepared
    source: Source
    progress: Progress
    duration: int
    until: int
    fingerprints: dict[str, str]
    """Of the caller's own code, and of unusual choices made for the data, each by a phrase that names it."""

    @property
    def provenance(self) -> dict[str, Any]:
        shared = self.source.provenance
        return shared | {"hashes": shared["hashes"] | self.fingerprints} if self.fingerprints else shared

    @property
    def ended(self) -> bool:
        run = self.progress.run
        return run is not None and (run.status != "stopped" or run.step >= self.until)


class Planner:
    """Makes the job of a point. Points that differ only in their seed share one prepared model."""

    def __init__(self, build: Any, data: Any, options: Dataset, metrics: Mapping[str, Any]) -> None:
        if isinstance(build, Model):
            self.build_labels = [field.name for field in dataclasses.fields(build)]  # type: ignore[arg-type]
            self.required: list[str] = []
            self.takes_any = False
            build = functools.partial(dataclasses.replace, build)
        elif callable(build):
            self.build_labels, self.required, self.takes_any = _parameters(build)
        else:
            raise ValueError(f"expected a model, a model class or a function that builds one, got {build!r}")
        self.build, self.data, self.options, self.metrics = build, data, options, metrics
        self.data_labels, _, self.data_takes_any = _parameters(data) if callable(data) else ([], [], False)
        self._data: dict[Hashable, Any] = {}
        self._sources: dict[Hashable, Source] = {}
        self._prepared: dict[Hashable, tuple[Prepared, dict[str, str]]] = {}
        self._fingerprints: dict[int, tuple[Any, str]] = {}
        self._of_metrics = {f"code or values in the metric {name}": fingerprint(one) for name, one in metrics.items()}
        self._on_device: dict[int, tuple[Any, Any]] = {}

    def expand(self, point: Point, seed: int) -> list[Point]:
        """The point with its seed, and once for each fold if the data has folds and the point names none."""
        seed = point.get("seed", seed)
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise ValueError(f"seed must be a whole number from 0 to 2**32 - 1, got {seed!r}")
        point = point | {"seed": int(seed)}
        data = self._data_of(point)[1]
        if isinstance(data, Folds) and "fold" not in point:
            return [point | {"fold": fold} for fold in range(data.k)]
        return [point]

    def job(self, point: Point) -> Job:
        source = self._source(point)
        key = (id(source), identity(setting_of(point)))
        if key not in self._prepared:
            self._prepared[key] = self._prepare(point, source.dataset)
        prepared, fingerprints = self._prepared[key]
        model = prepared.model if prepared.settings is None else prepared.settings
        duration = int(prepared.model.duration)
        return Job(prepared, source, Progress(point, model), duration, duration, fingerprints)

    def _data_of(self, point: Point) -> tuple[Hashable, Any]:
        labels = {name: value for name, value in point.items() if name in self.data_labels or self.data_takes_any}
        key = identity(labels)
        if key not in self._data:
            self._data[key] = self.data(**labels) if callable(self.data) else self.data
        return key, self._data[key]

    def _source(self, point: Point) -> Source:
        key, data = self._data_of(point)
        if "fold" in point and not isinstance(data, Folds) and "fold" not in self.data_labels:
            raise ValueError("the label 'fold' needs data made by folds(data, k)")
        key = (key, point.get("fold"))
        if key not in self._sources:
            if isinstance(data, Folds):
                dataset = data.split(point["fold"], self.options)
            else:
                dataset = data if isinstance(data, Dataset) else dataclasses.replace(self.options, data=data)
            self._sources[key] = Source(dataset)
        return self._sources[key]

    def _prepare(self, point: Point, dataset: Dataset) -> tuple[Prepared, dict[str, str]]:
        labels = {}
        for name, value in setting_of(point).items():
            if name in self.build_labels or (self.takes_any and name not in self.data_labels):
                labels[name] = value
            elif name not in self.data_labels and not self.data_takes_any:
                known = [*self.build_labels, *self.data_labels, *REPEATS]
                raise ValueError(f"unknown label {name!r} in points; {suggestion(name, known)}")
        if missing := [name for name in self.required if name not in labels]:
            reserved = "; seed and fold are reserved and go to the driver" if missing[0] in REPEATS else ""
            raise ValueError(f"building the model needs the label {missing[0]!r}, which it does not get{reserved}")
        model = self.build(**labels)
        if not isinstance(model, Model):
            raise ValueError(f"build must return a model, got {model!r}")
        for name in point:
            bare = name.removeprefix(VALIDATION)
            if bare in model.goals or bare in self.metrics or name in _COLUMNS:
                raise ValueError(f"the label {name!r} collides with a metric or column of the results; rename it")
        fingerprints = self._fingerprints_of(model) | self._of_metrics
        prepared = model.prepare(dataset)
        if isinstance(encoding := prepared.encoding, Encoding) and any(
            s and s.trimmed for s in (encoding.x, encoding.y)
        ):
            fingerprints["scaling"] = "trimmed"  # The first release's states are relative to another center.
        if prepared.stream and not hasattr(accelerated(prepared.model, prepared.stream), "reads_streams"):
            prepared = model.prepare(dataset.shared(Dataset.loaded))
        if dataset.stream and prepared.stream is None:
            raise ValueError(f"{type(model).__name__} cannot stream its rows; only BatchSOM's own rule and metrics can")
        if not 0 <= prepared.model.duration <= MOST_STEPS:
            raise ValueError(f"a run has 0 to {MOST_STEPS:,} steps, got {prepared.model.duration:,}")
        data, validation = jax.tree.map(self._device_array, (prepared.data, prepared.validation))
        return prepared._replace(data=data, validation=validation), fingerprints

    def _fingerprints_of(self, model: Model) -> dict[str, str]:
        found: dict[str, str] = {}
        for code in own_code(model):
            if id(code) not in self._fingerprints:
                self._fingerprints[id(code)] = (code, current_fingerprint(code))  # Holding it keeps its id unique.
            name = f"code or values in {getattr(code, '__name__', type(code).__name__)}"
            found[name] = found.get(name, "") + self._fingerprints[id(code)][1]
        return found

    def _device_array(self, leaf: Any) -> Any:
        """An array that many runs share goes to the device once."""
        if isinstance(leaf, jax.Array) or not is_array(leaf):
            return leaf
        if id(leaf) not in self._on_device:
            self._on_device[id(leaf)] = (leaf, jax.device_put(leaf))  # Holding the leaf keeps its id unique.
        return self._on_device[id(leaf)][1]


def _parameters(function: Callable[..., Any]) -> tuple[list[str], list[str], bool]:
    """The names that a function takes, those that it requires, and whether it takes any other."""
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
    required = [one.name for one in named if one.default is one.empty]
    return [one.name for one in named], required, any(one.kind is one.VAR_KEYWORD for one in parameters)
