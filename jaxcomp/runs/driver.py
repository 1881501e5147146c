"""The one training loop. The host drives it in chunks, on a thread for each core."""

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

from jaxcomp.host.pages import rounded_up
from jaxcomp.host.threads import with_caller_config
from jaxcomp.runs.blocks import Block, form_blocks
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

    def train(self, jobs: Sequence[Job]) -> None:
        """Bring every job to its `until`."""
        queue = deque(form_blocks(jobs, self.team.take_share(jobs)))
        workers = min(len(queue), worker_count(max((block.width * block.group.size for block in queue), default=0)))
        if any(job.prepared.stream for job in jobs):
            workers = min(workers, 1)  # A stream has threads of its own, and processes must meet in one order.
        interrupted = threading.Event()

        def work() -> None:
            while not interrupted.is_set() and (block := _next(queue)):
                self._train_block(block, interrupted)

        pool = ThreadPoolExecutor(max(workers, 1), "jaxcomp")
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

    def _train_block(self, block: Block, interrupted: threading.Event) -> None:
        jobs, group = block.jobs, block.group
        size = jobs[0].prepared.model.block(jobs[0].prepared.data)
        step, state, done = jobs[0].progress.step, block.start(), np.zeros(block.lanes, bool)
        while live := [lane for lane, job in enumerate(jobs) if not job.ended]:
            mark = min(self.scorer.next_mark(jobs[lane]) for lane in live)
            # A tuned path's blocks start at multiples of their size, so a mark between two is reached on a copy.
            nothing_follows = all(jobs[lane].prepared.model.duration == mark for lane in live)
            boundary = mark if nothing_follows else mark - mark % size
            while step < boundary and not done[live].all() and not interrupted.is_set():
                stop, began = min(boundary, step + rounded_up(group.chunk, size)), time.perf_counter()
                state, done = block.advance(state, step, stop)
                group.took(stop - step, time.perf_counter() - began)
                step = stop
                if stop < boundary or not nothing_follows:
                    _note_position(block, live, state, step)
            if interrupted.is_set():
                return
            seen, converged = (state, done) if step == mark or done[live].all() else block.advance(state, step, mark)
            states = block.split(seen)
            for lane in live:
                if self.scorer.next_mark(jobs[lane]) == mark:
                    jobs[lane].progress = self.scorer.observe(jobs[lane], states[lane], mark, bool(converged[lane]))


def _note_position(block: Block, live: list[int], state: Any, step: int) -> None:
    """Where each job could be resumed."""
    states = block.split(state)
    for lane in live:
        job, leaves = block.jobs[lane], jax.tree.leaves(states[lane])
        job.progress = dataclasses.replace(job.progress, step=step, leaves=leaves, width=block.width, run=None)


def _next(queue: deque[Block]) -> Block | None:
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
                from tqdm import tqdm

                layout = "{l_bar}{bar}| {n:.0f}/{total} runs [{elapsed}<{remaining}]"
                bars.append(stack.enter_context(tqdm(total=len(jobs), initial=done, bar_format=layout, leave=False)))
            bars[0].n = done
            bars[0].refresh()

        yield show if shown else lambda: None
