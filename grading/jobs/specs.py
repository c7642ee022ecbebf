"""What a job is to do. Each kind of job is a subclass, named in `settings.JOB_KINDS`."""

from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

from django.conf import settings
from django.utils.module_loading import import_string
from pydantic import BaseModel, ConfigDict, Field

from grading.jobs.leases import Lease
from grading.llm.calls import Result, Work
from grading.models import Job
from reviews.models import Rater

DEFAULT_CONCURRENCY, MAX_CONCURRENCY = 120, 2000


class Outline(NamedTuple):
    title: str
    # Names of what it writes to.
    locks: list[str]
    is_priced: bool = False
    grader: Rater | None = None


class JobWork(Work, Protocol):
    def save(self, job: Job, results: list[Result]) -> None:
        """Store answers and failures, in the transaction that holds the job's row."""

    def conclude(self, job: Job) -> None:
        """Whatever follows the last call, in the transaction that ends the job."""


@runtime_checkable
class ShowsStops(Protocol):
    """Work that also keeps the calls that paused its job."""

    def save_stopped(self, job: Job, results: list[Result]) -> None: ...


@runtime_checkable
class WindsUp(Protocol):
    def wind_up(self) -> None:
        """What follows the last call and is too long for one transaction. It may be done more than once."""


class JobSpec(BaseModel):
    """Stored as `Job.params`, but for the two limits, which have columns of their own."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    KIND: ClassVar[str]
    # Any number of workers can share it.
    IS_SHARED: ClassVar[bool] = True
    # It needs files on the web server's disk, so it never goes to a broker.
    IS_LOCAL: ClassVar[bool] = False
    # The refusal to pause or resume it, if that cannot be done.
    WHY_NO_PAUSE: ClassVar[str] = ""

    concurrency: int = Field(default=DEFAULT_CONCURRENCY, exclude=True)
    cap: float | None = Field(default=None, exclude=True)

    def outline(self) -> Outline:
        raise NotImplementedError

    def work(self, job: Job) -> JobWork:
        """For a job of model calls. Any other overrides `run`."""
        raise NotImplementedError

    def run(self, lease: Lease) -> None:
        from grading.jobs import loop  # so that a process loads only the libraries of the jobs that it runs

        loop.run(lease, self.work(lease.job))

    def for_retry(self, job: Job) -> "JobSpec":
        """That of a job which does what this one failed to, and nothing else."""
        raise NotImplementedError

    def hand_over(self, job: Job, retry: Job) -> None:
        """Give the retry whatever else it needs."""

    def still_missing(self, job: Job) -> int:
        """How many of its failures a retry could make good."""
        return 0

    def mark_cancelled(self, job: Job) -> bool:
        """Returns whether this call did. It may refuse."""
        unfinished = Job.objects.filter(pk=job.pk, state__in=[*Job.ACTIVE, Job.State.PAUSED, Job.State.FAILED])
        return bool(unfinished.update(state=Job.State.CANCELLED, message="Cancelled. What was done is kept."))

    def cancel(self, job: Job) -> None:
        """Stop what it has set going elsewhere."""


def of(job: Job) -> JobSpec:
    kind: type[JobSpec] = import_string(settings.JOB_KINDS[job.kind])
    return kind.model_validate(job.params)
