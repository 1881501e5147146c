"""A file from which the same call continues where it stopped, and which more points extend."""

__lazy_modules__ = ["filelock"]

import contextlib
import dataclasses
import glob
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import jax
import numpy as np

from jaxcomp.core.pytree import BUILT_IN, is_array
from jaxcomp.runs.archive import Packer, UnknownName, write_archive
from jaxcomp.runs.batches import state_shapes
from jaxcomp.runs.jobs import Job, Planner, Progress
from jaxcomp.runs.loading import read_results
from jaxcomp.runs.points import identity, label_text, setting_of
from jaxcomp.runs.provenance import changed_parts


class Interval:
    """The time between two saves: two seconds, or 40 times what the last one took, so that they cost under 3%."""

    shortest = 2.0

    def __init__(self) -> None:
        self.restart(time.monotonic())

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._end

    def restart(self, save_began: float) -> None:
        now = time.monotonic()
        self._end = now + max(self.shortest, 40 * (now - save_began))


class CheckpointMismatch(ValueError):
    """The checkpoint was made by another call."""

    def __init__(self, path: Path, difference: str) -> None:
        super().__init__(path, difference)
        self.path, self.difference = path, difference

    def __str__(self) -> str:
        return f"{self.path} was made by another call: {self.difference}"


class Checkpoint:
    """The saved progress of a call's jobs, and of any earlier jobs that the file holds."""

    def __init__(self, path: Path, kind: str, jobs: Sequence[Job], options: dict[str, Any]) -> None:
        self.path, self.kind, self.jobs, self.options = path, kind, jobs, options
        self.others: list[Progress] = []
        self._written = [job.progress for job in jobs]
        self._interval = Interval()

    def resume(self, planner: Planner) -> None:
        """Hand each job its saved progress, after making sure that the file is of this very call."""
        types = _own_types(self.jobs)  # Also refuses, before training, what could not be saved after it.
        if self.path.exists():
            jobs: dict[Hashable, list[Job]] = {}
            for job in reversed(self.jobs):
                jobs.setdefault(identity(job.progress.labels), []).append(job)
            label_names = {frozenset(setting_of(job.progress.labels)) for job in self.jobs}
            for saved in self._read(types):
                if same := jobs.get(identity(saved.labels)):
                    self._hand_over(saved, same.pop())
                    continue
                if frozenset(setting_of(saved.labels)) not in label_names:
                    names = (", ".join(labels) for labels in (saved.labels, self.jobs[0].progress.labels))
                    raise self._mismatch("it sweeps {}, and this call {}".format(*names))
                self._compare(saved, planner.job(saved.labels))
                self.others.append(saved)
        self._written = [job.progress for job in self.jobs]

    def write_if_due(self) -> None:
        if self._interval.due:
            self.write()

    def write(self) -> None:
        began, current = time.monotonic(), [job.progress for job in self.jobs]
        if current != self._written:
            hashed = (
                dataclasses.replace(one, hashes=_hashes(job.provenance))
                for job, one in zip(self.jobs, current, strict=True)
                if one.started
            )
            started = [*self.others, *hashed]
            runs = [one.run for one in started if one.run]
            write_archive(self.path, {"kind": self.kind, "runs": runs, "progress": started, "options": self.options})
            self._written = current
        self._interval.restart(began)

    def _read(self, types: list[Any]) -> list[Progress]:
        try:
            content = read_results(self.path, types)
        except UnknownName as error:
            raise self._mismatch(str(error).partition(",")[0]) from None
        for name, value in content.get("options", {}).items():
            if value != self.options.get(name):
                raise self._mismatch(f"{name} was {value}, and is now {self.options.get(name)}")
        if content["kind"] == "sweep":
            self.kind = "sweep"
        if "progress" in content:
            return content["progress"]
        # A sweep written by `save` has no unfinished states, but can be extended.
        return [Progress(run.labels, run.model, _hashes(run.provenance), run=run) for run in content["runs"]]

    def _hand_over(self, saved: Progress, job: Job) -> None:
        self._compare(saved, job)
        reached = saved.run.step if saved.run else max(saved.step, saved.records[-1]["step"] if saved.records else 0)
        if reached > job.until:
            raise self._mismatch(f"it has reached step {reached}, which is past until={job.until}")
        job.progress = saved

    def _compare(self, saved: Progress, job: Job) -> None:
        changed = changed_parts(saved.hashes, _hashes(job.provenance))
        changes = [f"it has other {' and '.join(changed)}"] if changed else []
        # Other data changes a model's defaults too, which would only confuse.
        if all(part.startswith("code") for part in changed):
            changes = list(differences(saved.model, job.progress.model, "the model")) or changes
        if changes:
            raise self._mismatch("; ".join(changes))

    def _mismatch(self, difference: str) -> CheckpointMismatch:
        return CheckpointMismatch(self.path, difference)


@contextlib.contextmanager
def checkpointing(
    path: str | os.PathLike | None, kind: str, jobs: Sequence[Job], planner: Planner, options: dict[str, Any]
) -> Iterator[Callable[[], None]]:
    """Resume the jobs, yield a function that saves them when due, and save them however the `with` is left."""
    if path is None:
        yield lambda: None
        return
    checkpoint = Checkpoint(Path(path), kind, jobs, options)
    with only_writer(checkpoint.path), _sigterm_as_exit():
        checkpoint.resume(planner)
        try:
            yield checkpoint.write_if_due
        finally:
            checkpoint.write()


def differences(old: Any, new: Any, name: str) -> Iterator[str]:
    """A phrase for each field in which two models differ."""
    if dataclasses.is_dataclass(old) and type(old) is type(new) and not callable(old):
        for field in dataclasses.fields(old):
            yield from differences(getattr(old, field.name), getattr(new, field.name), field.name)
    elif is_array(old) or is_array(new):
        if not np.array_equal(old, new):
            yield f"{name} has other values"
    elif identity(old) != identity(new):
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                yield from differences(old.get(key), new.get(key), key)
        else:
            yield f"{name} was {label_text(old)}, and is now {label_text(new)}"


def _hashes(provenance: dict[str, Any]) -> dict[str, str]:
    return provenance["hashes"] | {"precision": provenance["precision"]}


def _own_types(jobs: Sequence[Job]) -> list[Any]:
    """The classes and functions of this call: the caller has passed them, so the file may name them."""
    packer = Packer()
    for job in jobs:
        packer.pack([job.progress, job.prepared.model, job.prepared.encoding])
    return [*packer.names.values(), *state_types(jobs)]


def state_types(jobs: Sequence[Job]) -> list[Any]:
    """The classes in the states of the caller's own models."""
    packer = Packer()
    for job in {type(job.prepared.model): job for job in jobs}.values():
        model, data = job.prepared[:2]
        if type(model) not in BUILT_IN.values():
            finished = jax.eval_shape(model.finish, state_shapes(job), data)
            packer.pack(jax.tree.map(lambda _: None, finished))
    return list(packer.names.values())


@contextlib.contextmanager
def only_writer(path: Path) -> Iterator[None]:
    if path.is_dir():
        raise ValueError(f"a checkpoint is a file, and {path} is a folder")
    made_folder = not path.parent.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"another process is writing to {path}") from None
    try:
        for draft in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 32}.tmp"):
            draft.unlink()  # Left by a writer that was killed.
        yield
    finally:
        if made_folder and all(file.suffix == ".lock" for file in path.parent.iterdir()):
            shutil.rmtree(path.parent, ignore_errors=True)  # The call was refused, and should leave nothing.
        lock.release()


@contextlib.contextmanager
def _sigterm_as_exit() -> Iterator[None]:
    """Schedulers send SIGTERM, which by default ends the process without a last write."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def leave(number: int, frame: Any) -> None:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
