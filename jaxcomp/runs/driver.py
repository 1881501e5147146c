"""The one training loop. The host drives it in chunks, on a thread for each core."""

__lazy_modules__ = ["tqdm"]

import contextlib
import dataclasses
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from jaxcomp.core.arrays import rounded_up
from jaxcomp.host.threads import with_caller_config
from jaxcomp.runs.batches import Batch, form_batches
from jaxcomp.runs.devices import worker_count
from jaxcomp.runs.jobs import Job
from jaxcomp.runs.processes import Team
from jaxcomp.runs.scoring import Scorer

_POLL_SECONDS = 0.2


@dataclasses.dataclass(frozen=True)
class Driver:
    """Workers train and score. The caller's thread stays free for Ctrl-C, the bar, checkpoints and other processes."""

    scorer: Scorer
    team: Team
    save_if_due: Callable[[], None]
    bar: bool | None
    total: int

    def train(self, jobs: Sequence[Job]) -> None:
        """Bring every job to its `until`."""
        queue = deque(form_batches(jobs, self.team.take_share(jobs), self.total))
        workers = min(len(queue), worker_count(max((batch.slots * batch.group.size for batch in queue), default=0)))
        if any(job.prepared.stream for job in jobs):
            workers = min(workers, 1)  # A stream has threads of its own, and processes must meet in one order.
        interrupted = threading.Event()

        def work() -> None:
            while not interrupted.is_set() and (batch := _next(queue)):
                state = batch.start()
                batch.compile_ahead(state, pool)
                self._train_batch(batch, state, interrupted)

        pool = ThreadPoolExecutor(workers + 1, "jaxcomp")
        try:
            with _progress_bar(jobs, self.bar if self.team.leads else False) as show_progress:
                working = {pool.submit(with_caller_config(work)) for _ in range(workers)}
                while True:
                    ended, working = wait(working, _POLL_SECONDS, FIRST_EXCEPTION)
                    for worker in ended:
                        worker.result()
                    if self.team.all_idle(not working):
                        return
                    show_progress()
                    self.save_if_due()
        finally:
            interrupted.set()
            pool.shutdown(wait=False)

    def _train_batch(self, batch: Batch, state: Any, interrupted: threading.Event) -> None:
        jobs, group = batch.jobs, batch.group
        block = group.model.block(jobs[0].prepared.data)
        step, done = jobs[0].progress.step, np.zeros(batch.slots, bool)
        while live := [slot for slot, job in enumerate(jobs) if not job.ended]:
            marks = [self.scorer.next_mark(jobs[slot]) for slot in live]
            mark = min(marks)
            # Blocks of steps start at multiples of their size, so a mark inside one is reached on a copy.
            nothing_follows = all(jobs[slot].duration == mark for slot in live)
            boundary = mark if nothing_follows else mark - mark % block
            while step < boundary and not done[live].all() and not interrupted.is_set():
                stop, began = min(boundary, step + rounded_up(group.chunk, block)), time.perf_counter()
                state, done = batch.advance(state, live, step, stop)
                group.took(stop - step, time.perf_counter() - began)
                step = stop
                if stop < boundary or not nothing_follows:
                    _note_position(batch, live, state, step)
            if interrupted.is_set():
                return
            due = [slot for slot, own in zip(live, marks, strict=True) if own == mark]
            seen, converged = (
                (state, done) if step == mark or done[due].all() else batch.advance(state, due, step, mark)
            )
            for slot, outcome in zip(due, batch.outcomes(seen, due), strict=True):
                jobs[slot].progress = self.scorer.observe(jobs[slot], outcome, mark, bool(converged[slot]))


def _note_position(batch: Batch, live: list[int], state: Any, step: int) -> None:
    """Where each job could be resumed."""
    for slot, leaves in zip(live, batch.split(jax.tree.leaves(state), live), strict=True):
        job = batch.jobs[slot]
        job.progress = dataclasses.replace(job.progress, step=step, leaves=leaves, width=batch.width, run=None)


def _next(queue: deque[Batch]) -> Batch | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


@contextlib.contextmanager
def _progress_bar(jobs: Sequence[Job], shown: bool | None) -> Iterator[Callable[[], None]]:
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def show() -> None:
            done = sum(1 if job.ended else job.progress.step / max(job.until, 1) for job in jobs)
            if not bars:  # Opened late, so that a quick call neither flickers nor pays for it.
                layout = "{l_bar}{bar}| {n:.0f}/{total} runs [{elapsed}<{remaining}]"
                bars.append(stack.enter_context(tqdm(total=len(jobs), initial=done, bar_format=layout, leave=False)))
            bars[0].n = done
            bars[0].refresh()

        yield show if shown else lambda: None
