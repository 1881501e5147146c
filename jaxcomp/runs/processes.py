"""A sweep over the processes of `jax.distributed`. Each trains a share of the jobs, and all end with every result.

The processes meet a few times a second, so that one which fails or dies is noticed at once. Only the first reads and
writes the checkpoint, so they need no common file system.
"""

import contextlib
import dataclasses
import io
import time
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from jaxcomp.host.collective import OtherProcessFailed, gather_bytes
from jaxcomp.runs.archive import read_archive, write_entries
from jaxcomp.runs.checkpoints import Interval, state_types
from jaxcomp.runs.jobs import Job, Progress
from jaxcomp.runs.loading import known_names
from jaxcomp.runs.points import label_text
from jaxcomp.runs.provenance import digest
from jaxcomp.runs.run import Run


class Team:
    """A process on its own."""

    leads = True

    @contextlib.contextmanager
    def assembled(self) -> Iterator[None]:
        yield

    def hand_out(self) -> None:
        """Give every process the progress that the first one has read from a checkpoint."""

    def take_share(self, jobs: Sequence[Job]) -> set[Job]:
        """The jobs that this process trains."""
        return {job for job in jobs if not job.ended}

    def all_idle(self, idle: bool) -> bool:
        """Swap news with the other processes, and say whether all have finished their shares."""
        return idle


class DistributedTeam(Team):
    def __init__(self, jobs: Sequence[Job], checkpointed: bool) -> None:
        self.jobs, self.leads = jobs, jax.process_index() == 0
        self._places = {job: place for place, job in enumerate(jobs)}
        self._names = known_names(state_types(jobs))
        self._told: dict[Job, Progress] = {}
        self._unfinished = Interval() if checkpointed else None
        # Streams split their rows instead, so every process takes part in every run.
        self._all_train_all = any(job.prepared.stream for job in jobs)

    @contextlib.contextmanager
    def assembled(self) -> Iterator[None]:
        """Make sure that all processes were asked the same, and tell the others if this one fails."""
        asked = [
            ([*map(label_text, job.progress.labels.items())], label_text(job.progress.model), job.until)
            for job in self.jobs
        ]
        hashes = [source.provenance["hashes"] for source in dict.fromkeys(job.source for job in self.jobs)]
        if len({message["call"] for message in self._swap({"call": digest(repr((asked, hashes)))})}) > 1:
            raise ValueError("the processes were given different models, points or data; or pass distributed=False")
        try:
            yield
        except OtherProcessFailed:
            raise
        except BaseException as error:
            with contextlib.suppress(OtherProcessFailed, ValueError):
                self._swap({"failure": f"process {jax.process_index()} failed: {error!r}"})
            raise

    def hand_out(self) -> None:
        self._swap_progress([job for job in self.jobs if job.progress.started] if self.leads else [], idle=False)

    def take_share(self, jobs: Sequence[Job]) -> set[Job]:
        if self._all_train_all:
            return super().take_share(jobs)
        share = [job for job in jobs if not job.ended][jax.process_index() :: jax.process_count()]
        self._told = {job: job.progress for job in share}
        return set(share)

    def all_idle(self, idle: bool) -> bool:
        if self._all_train_all:
            return idle
        began, all_due = time.monotonic(), self._unfinished is not None and self._unfinished.due
        news = [job for job, told in self._told.items() if (job.ended or all_due) and job.progress is not told]
        idle = self._swap_progress(news, idle)
        if all_due and self._unfinished:
            self._unfinished.restart(began)
        return idle

    def _swap_progress(self, jobs: list[Job], idle: bool) -> bool:
        news = {job: job.progress for job in jobs}
        self._told |= news
        sent = [(self._places[job], _with_settings(progress, None)) for job, progress in news.items()]
        messages = self._swap({"idle": idle, "progress": sent})
        for process, message in enumerate(messages):
            for place, progress in message["progress"] if process != jax.process_index() else ():
                self.jobs[place].progress = _with_settings(progress, self.jobs[place])
        return all(message["idle"] for message in messages)

    def _swap(self, message: dict[str, Any]) -> list[dict[str, Any]]:
        buffer = io.BytesIO()
        write_entries(buffer, message)
        messages = [
            read_archive(io.BytesIO(part), self._names, "a message") for part in gather_bytes(buffer.getvalue())
        ]
        for received in messages:
            if "failure" in received:
                raise OtherProcessFailed(received["failure"])
        return messages


def form_team(jobs: Sequence[Job], distributed: bool, checkpointed: bool) -> Team:
    return DistributedTeam(jobs, checkpointed) if distributed and jax.process_count() > 1 else Team()


def _with_settings(progress: Progress, job: Job | None) -> Progress:
    """Without a job, leave out what every process has anyway and may not be able to name, such as a lambda."""
    asked: dict[str, Any] = {name: job and getattr(job.progress, name) for name in ("labels", "model")}
    prepared: dict[str, Any] = {"internal_model": job and job.prepared.model, "encoding": job and job.prepared.encoding}

    def changed(run: Run) -> Run:
        return dataclasses.replace(run, **asked, **prepared, snapshots=tuple(map(changed, run.snapshots)))

    snapshots = tuple(map(changed, progress.snapshots))
    return dataclasses.replace(progress, **asked, snapshots=snapshots, run=progress.run and changed(progress.run))
