"""Starting, pausing, resuming and cancelling jobs, and getting them to a worker."""

import time
from collections.abc import Callable, Iterable

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from grading.jobs import specs, worker
from grading.jobs.specs import MAX_CONCURRENCY, JobSpec
from grading.models import Job, JobChunk
from reviews.core import bulk, deleting
from reviews.core.display import money
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.models import Membership, Project, Run, User
from reviews.people import access, audit

# How often a job that has no worker is announced to the broker again, in case the message was lost.
ANNOUNCE_EVERY = 5.0
PAUSED_ON_REQUEST = "Paused on request."


def goes_to_broker(job: Job) -> bool:
    return bool(settings.CELERY_BROKER_URL) and not specs.of(job).IS_LOCAL


def announce(job: Job) -> None:
    from grading.jobs import broker  # Celery is slow to import, and most sites have no broker

    broker.announce(job.pk)


def build_job(project: Project, spec: JobSpec) -> Job:
    """Not saved, so that it can be estimated first."""
    outline = spec.outline()
    if spec.cap is not None and not (outline.is_priced and spec.cap >= 0):
        raise UserError("A spending cap needs an amount of 0 or more, and prices for the model.", about="cap")
    if spec.concurrency > MAX_CONCURRENCY:
        raise UserError(f"At most {MAX_CONCURRENCY:,} calls can be made at a time.", about="concurrency")
    return Job(
        project=project,
        kind=spec.KIND,
        params=spec.model_dump(mode="json"),
        title=outline.title[:300],
        grader=outline.grader,
        locks=outline.locks,
        concurrency=spec.concurrency,
        cap=spec.cap,
        cost=0 if outline.is_priced else None,
    )


@transaction.atomic
def start(
    project: Project, spec: JobSpec, *, actor: User | None = None, is_attended: bool = False, is_automatic: bool = False
) -> Job:
    """The one way to start a job. `serve` runs it or hands it to the broker, unless a command attends to it."""
    job = build_job(project, spec)
    job.is_attended = is_attended and not goes_to_broker(job)
    _supersede(job)
    job.save()
    if not is_automatic:
        audit.record(project, actor, f"Started the job “{job.title}”")
    return job


def _supersede(job: Job) -> None:
    """A command that was killed or interrupted is picked up by running it again, which is this job."""
    left = job.project.jobs.filter(is_attended=True, state__in=[Job.State.RUNNING, Job.State.PAUSED])
    # The caller may hold the project's row, so this must not wait for a job's.
    for earlier in left.select_for_update(skip_locked=True, no_key=True):
        if job.locks and (earlier.locks, earlier.params) == (job.locks, job.params) and not earlier.live_workers:
            _set(earlier, [earlier.state], state=Job.State.CANCELLED, message="Continued by a later job.")


def restart(job: Job, spec: JobSpec) -> None:
    """For work that comes in endless small amounts, and would bury the list of jobs."""
    progress = {"done": 0, "missing": 0, "seconds": 0, "message": ""}
    fresh = build_job(job.project, spec)
    cost = None if fresh.cost is None else job.cost or 0
    _set(job, [job.state], state=Job.State.QUEUED, params=fresh.params, cost=cost, **progress)


def run_in_foreground(job: Job, observer: Callable[[Job], None]) -> Job:
    """Wait for the job's end: running it here or, if there is a broker, watching it."""
    announced, is_remote = -ANNOUNCE_EVERY, goes_to_broker(job)
    try:
        while True:
            if not is_remote:
                worker.work(job.pk, observer=observer)
            elif not job.live_workers and time.monotonic() - announced > ANNOUNCE_EVERY:
                announced = time.monotonic()
                announce(job)
            job.refresh_from_db()
            observer(job)
            if job.state not in Job.ACTIVE and not (is_remote and job.live_workers):
                return job
            time.sleep(0.2)
    except KeyboardInterrupt:
        pause(job)
        raise


def pause(job: Job, *, actor: User | None = None) -> None:
    _check_pausable(job)
    if _set(job, Job.ACTIVE, state=Job.State.PAUSED, message=PAUSED_ON_REQUEST):
        audit.record(job.project, actor, f"Paused the job “{job.title}”")


def resume(job: Job, *, cap: float | None, actor: User | None = None) -> None:
    _check_pausable(job)
    if cap is not None and job.cost is None:
        raise UserError("A spending cap needs prices for the job's model.", about="cap")
    stopped = [Job.State.PAUSED, Job.State.FAILED, *([Job.State.RUNNING] if job.is_interrupted else [])]
    if _set(job, stopped, state=Job.State.QUEUED, message="", is_attended=False, cap=cap):
        limit = "no cap" if cap is None else f"a cap of {money(cap)}"
        audit.record(job.project, actor, f"Resumed the job “{job.title}”, with {limit}")


def _check_pausable(job: Job) -> None:
    if refusal := specs.of(job).WHY_NO_PAUSE:
        raise UserError(refusal)


def cancel(job: Job, *, actor: User | None = None) -> None:
    """If work that goes on elsewhere cannot be stopped, the job is paused instead, and says so."""
    spec = specs.of(job)
    if spec.mark_cancelled(job):
        audit.record(job.project, actor, f"Cancelled the job “{job.title}”")
    unclaimed = job.chunks.filter(job__state=Job.State.CANCELLED, worker="")
    for keys in in_turns(sorted(bulk.ids_of(unclaimed, "key")), JobChunk.A_TURN):
        deleting.purge(unclaimed.filter(key__range=(keys[0], keys[-1])))
    try:
        spec.cancel(job)
    except UserError as error:
        _set(job, [Job.State.CANCELLED], state=Job.State.PAUSED, message=f"{error} Cancel again to retry.")


def retriable(job: Job) -> int:
    """How many of its failures a retry would take up."""
    has_ended = job.state in (Job.State.DONE, Job.State.CANCELLED)
    return specs.of(job).still_missing(job) if job.missing and has_ended and not job.is_retried else 0


@transaction.atomic
def retry(job: Job, *, cap: float | None = None, actor: User | None = None) -> Job:
    """With its own limits, unless another cap is given. The cap is for the retry alone."""
    job = Job.objects.select_for_update(no_key=True).get(pk=job.pk)
    if not retriable(job):
        raise UserError("There is nothing to retry: this job has not ended, or what it missed has been retried since.")
    Job.objects.filter(pk=job.pk).update(is_retried=True)
    spec = specs.of(job)
    limits = {"concurrency": job.concurrency, "cap": job.cap if cap is None else cap}
    started = start(job.project, spec.for_retry(job).model_copy(update=limits), actor=actor)
    spec.hand_over(job, started)
    return started


def leave_missing(job: Job, *, actor: User) -> None:
    if Job.objects.filter(pk=job.pk, is_left=False).update(is_left=True):
        audit.record(job.project, actor, f"Chose not to retry the job “{job.title}”")


def check_at_rest(project: Project) -> None:
    """Before deleting what a job may be writing to."""
    at_work = (
        project.jobs.exclude(kind__in=["import", "trial", "draft"]).filter(state__in=Job.ACTIVE).defer("exchanges")
    )
    if job := next((job for job in at_work if job.is_moving), None):
        raise UserError(f"The job “{job.title}” is at work. Pause it or let it end, then try again.")


def delete_orphans(project: Project) -> None:
    """The jobs of runs that are no longer there."""
    runs = {None, *project.runs.values_list("pk", flat=True)}
    every = project.jobs.values_list("pk", "params__run_id", "params__extent__run")
    deleting.purge(Job.objects.filter(pk__among=[pk for pk, *named in every if not runs.issuperset(named)]))


def stop_all_after_restore() -> int:
    """The site that was backed up may still be running them, and paying for them. Returns how many are paused."""
    unfinished = Job.objects.filter(state__in=Job.ACTIVE)
    local = [job.pk for job in unfinished if specs.of(job).IS_LOCAL]
    unfinished.filter(pk__in=local).update(state=Job.State.FAILED, message="Upload it again.", workers={})
    return unfinished.update(state=Job.State.PAUSED, message="Paused by a restore.", workers={})


def _set(job: Job, only_from: Iterable[str], **changes: object) -> int:
    return Job.objects.filter(pk=job.pk, state__in=only_from).update(**changes)


def visible_to(member: Membership) -> QuerySet[Job]:
    """A trial's job may quote a server's error, and that may quote a record. A refused file may name physicians."""
    jobs = member.project.jobs.all()
    if not access.allows(member, access.Right.ADMINISTER):
        refused = jobs.filter(kind="import", state=Job.State.FAILED).exclude(params__member=member.pk)
        jobs = jobs.exclude(pk__in=refused)
    return jobs if access.allows(member, access.Right.INVESTIGATE) else jobs.exclude(kind="trial")


def changing(member: Membership, runs: list[Run]) -> list[Job]:
    """The jobs at work that may change the scores of these runs."""
    active = visible_to(member).filter(state__in=Job.ACTIVE).defer("exchanges").order_by("pk")
    return [job for job in active if any(map(job.may_change, runs))]
