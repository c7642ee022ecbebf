"""One worker's share of a job of model calls: call for a moment, write, and again."""

import asyncio
import gc
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import uvloop

from grading.jobs.leases import INTERRUPTED, Lease
from grading.jobs.specs import JobWork, ShowsStops, WindsUp
from grading.llm import budget
from grading.llm.attaching import attach_images
from grading.llm.caller import Caller
from grading.models import Job, JobChunk
from reviews.core import bulk, disk
from reviews.core.display import counted
from reviews.core.turns import in_turns

# The most that a crash can lose, beyond the calls in flight.
WRITE_EVERY = 0.5
# Calls in flight hold thousands of objects. Python's default would search them for cycles many times over.
COLLECT_AFTER = 20_000
# How long the calls in flight get to finish once their job is cancelled.
CANCEL_SECONDS = 2.0


def _plan(lease: Lease, work: JobWork, *, is_whole: bool) -> None:
    """No task is claimed until the job is planned, and several workers may be at this at once.

    A job that makes its calls in stages may have set its total ahead.
    """
    with lease.kept_alive():
        keys, units = work.plan()
        wanted, stored = set(keys), bulk.ids_of(lease.job.chunks.all(), "key")
    for changed in in_turns(sorted(wanted ^ stored), JobChunk.A_TURN):
        with lease.renewed() as job:
            if not _awaits_plan(job) or lease.is_called_off():
                return
            # By a range: PostgreSQL does not know yet how many there are, and would read them all for each of a list.
            present = bulk.ids_of(job.chunks.filter(key__range=(changed[0], changed[-1])), "key")
            job.chunks.filter(worker="", key__in=present.intersection(changed) - wanted).delete()
            missing = (key for key in changed if key in wanted and key not in present)
            bulk.insert(JobChunk, ["job_id", "key"], ((job.pk, key) for key in missing))
    with lease.renewed() as job:
        if _awaits_plan(job):
            job.total = max(job.handled + units, 0 if is_whole else job.total)
            job.is_planned = True


def _awaits_plan(job: Job) -> bool:
    return job.state == Job.State.RUNNING and not job.is_planned


def run(lease: Lease, work: JobWork) -> None:
    """Make the work's calls, and end the job."""
    _run(WorkerLoop(lease, work, ends_job=True))


def run_stage(lease: Lease, work: JobWork) -> bool:
    """For a job that decides what to do next from what has come back, and so is not shared.

    Returns whether all the work's calls were made and the job goes on.
    """
    worker = WorkerLoop(lease, work, ends_job=False)
    _run(worker)
    return worker.is_complete and lease.goes_on()


def _run(worker: "WorkerLoop") -> None:
    gc.set_threshold(COLLECT_AFTER)
    # The loop runs only between writes, so the database is used from plain synchronous code.
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as loop:
        try:
            with _deferring_interrupt(worker.caller):
                worker.work_on(loop)
        finally:
            loop.run(worker.caller.close())


@contextmanager
def _deferring_interrupt(caller: Caller) -> Iterator[None]:
    """What is in flight is paid for, so the first Ctrl-C lets it land and be written. A second abandons it."""
    usual = signal.default_int_handler
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def interrupt(*_: object) -> None:
        if caller.stop_cause == INTERRUPTED:
            raise KeyboardInterrupt
        caller.stop_cause = INTERRUPTED
        caller.halt()

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if caller.stop_cause == INTERRUPTED:
        raise KeyboardInterrupt


class WorkerLoop:
    def __init__(self, lease: Lease, work: JobWork, *, ends_job: bool) -> None:
        self.lease, self.work, self.ends_job = lease, work, ends_job
        self.caller = Caller(work, lease.job.concurrency)
        self.unsettled: Counter[int] = Counter()  # calls to go, by task key
        self.more_to_come = True
        self.is_complete = self.is_over = False
        # No task is left, and the work has yet to wind up before the job can end.
        self.is_drained = False
        self.winding_up = work if isinstance(work, WindsUp) else None
        self.clock = time.monotonic()
        self.cancelled_at: float | None = None
        # The line about a wait that this worker last added to the job's message.
        self.notice = ""

    def work_on(self, loop: asyncio.Runner) -> None:
        while True:
            if _awaits_plan(self.lease.job):
                _plan(self.lease, self.work, is_whole=self.ends_job)
            self._load(self._write())
            self.caller.remember_traits()
            if self.is_drained and self.winding_up:
                with self.lease.kept_alive():
                    self.winding_up.wind_up()
                self.winding_up = None
                continue
            if self.is_over:
                return
            if self.unsettled and self.caller.is_idle and self.caller.is_hungry:
                continue  # those tasks needed no calls
            loop.run(self.caller.run(WRITE_EVERY, more_to_come=self.more_to_come))

    def _write(self) -> list[int]:
        """In one transaction: store results, renew the lease, heed the job's state, and claim more tasks."""
        caller, claimed = self.caller, []
        with self.lease.renewed() as job:
            self._store(job)
            if disk.spare() < 0:
                caller.stop_cause = caller.stop_cause or disk.NO_ROOM
            if caller.stop_cause and job.state == Job.State.RUNNING:
                job.state, job.message = Job.State.PAUSED, self._why_stopped()
            workers = job.live_workers
            # A cap may have been set while several were at work. It is kept by one, who sees all that is in flight.
            is_surplus = job.cap is not None and workers[0] != self.lease.worker
            if job.state != Job.State.RUNNING or self.lease.is_called_off() or is_surplus:
                caller.halt()
            else:
                self._say_why_slow(job)
            if job.state == Job.State.CANCELLED:
                self._abandon_late_calls(job)
            share, spare = divmod(job.concurrency, len(workers))
            caller.pace.ceiling = share + (workers.index(self.lease.worker) < spare)
            caller.budget = None if job.cap is None else job.cap - (job.cost or 0) - self.lease.unconfirmed_cost
            if caller.is_hungry and job.is_planned:
                claimed = self._claim(job, caller.pace.limit)
                self.more_to_come = len(claimed) == caller.pace.limit
            if caller.is_idle and not claimed:
                self.is_drained = job.is_planned and job.state != Job.State.CANCELLED and not job.chunks.exists()
                if self.is_drained and not self.winding_up:
                    self._complete(job)
                # Otherwise stay, to take over the tasks of any other worker that dies.
                self.is_over = self.is_complete or job.state != Job.State.RUNNING or not caller.is_hungry
        self.lease.report()
        return claimed

    def _why_stopped(self) -> str:
        cause = self.caller.stop_cause
        return budget.cap_reached(self.lease.unconfirmed_cost) if cause == budget.CAP_REACHED else cause

    def _say_why_slow(self, job: Job) -> None:
        standing = self.caller.slowed or job.message.replace(self.notice, "").strip()
        self.notice = self.caller.waits_for
        job.message = standing if self.notice in standing else f"{standing}\n{self.notice}".strip()
        self.caller.slowed = ""

    def _abandon_late_calls(self, job: Job) -> None:
        self.cancelled_at = self.cancelled_at or time.monotonic()
        if time.monotonic() - self.cancelled_at >= CANCEL_SECONDS and (count := self.caller.abandon()):
            job.message += f" We stopped waiting for {counted(count, 'call')}, which the server may still bill."

    def _complete(self, job: Job) -> None:
        self.is_complete = True
        if self.ends_job:
            job.state, job.message = Job.State.DONE, ""
        else:
            job.is_planned = False
        self.work.conclude(job)

    def _store(self, job: Job) -> None:
        results, spending = self.caller.hand_over()
        self.work.save(job, results)
        if (stopped := self.caller.hand_over_stopped()) and isinstance(self.work, ShowsStops):
            self.work.save_stopped(job, stopped)
        job.charge(spending)
        self.lease.unconfirmed_cost += spending.unconfirmed_cost
        for result in results:
            self.unsettled[result.call.task] -= 1
            if result.failure:
                job.missing += result.call.units
            else:
                job.done += result.call.units
        finished = [key for key, left in self.unsettled.items() if not left]
        job.chunks.filter(worker=self.lease.worker, key__in=finished).delete()
        for key in finished:
            del self.unsettled[key]
        now = time.monotonic()
        job.seconds += (now - self.clock) / len(job.live_workers)
        self.clock = now

    def _claim(self, job: Job, count: int) -> list[int]:
        keys = list(job.chunks.filter(worker="").order_by("key").values_list("key", flat=True)[:count])
        job.chunks.filter(worker="", key__in=keys).update(worker=self.lease.worker)
        return keys

    def _load(self, keys: list[int]) -> None:
        # After a stall that outlasted our lease, we may get back tasks that we are still working on.
        keys = [key for key in keys if key not in self.unsettled]
        self.unsettled.update(dict.fromkeys(keys, 0))
        for call in attach_images(self.work.calls(keys)) if keys else ():
            self.unsettled[call.task] += 1 + len(call.followers)
            self.caller.ready.append(call)
