"""The three kinds of grading job, one for each route that a grader can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from django.db.models import Exists, OuterRef
from pydantic import Field

from grading.graders import definitions
from grading.graders.work import DryRunWork, Extent, GradeWork, output_per_verdict, unjudged
from grading.jobs import control, specs
from grading.jobs.leases import Lease
from grading.llm import estimates
from grading.models import Grader, Job
from reviews import judgments
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.turns import in_turns
from reviews.datasets import names
from reviews.judgments import graders
from reviews.models import Judgment, Project, Rater, Run, User

DRY_RUN_ITEMS = 3
VERDICTS_A_TURN = 5000


@dataclass(frozen=True)
class GradeOptions:
    run: Run | None = None
    # Only the items that have physicians' labels, which is all that an agreement report needs.
    labelled: bool = False
    limit: int | None = None
    concurrency: int = specs.DEFAULT_CONCURRENCY
    cap: float | None = None
    is_dry_run: bool = False


class GradeSpec(specs.JobSpec):
    KIND: ClassVar[str] = "grade"
    grader: int
    extent: Extent
    is_dry_run: bool = False
    # It is one of several that are being tried, so being the first to give verdicts does not make it the project's.
    is_candidate: bool = False
    title: str = Field(default="", exclude=True)

    def outline(self) -> specs.Outline:
        grader = Grader.objects.select_related("rater").get(pk=self.grader)
        members = definitions.members(grader)
        is_priced = bool(members) and all(definitions.config_of(member).is_priced for member in members)
        is_confidential = self.extent.holds_patient_data(grader.rater.project)
        for member in members:
            definitions.config_of(member).cleared(is_confidential)
        locks = sorted({f"grader {one.pk}" for one in [grader, *members]})
        return specs.Outline(self.title, locks, is_priced, grader.rater)

    def work(self, job: Job) -> GradeWork:
        return (DryRunWork if self.is_dry_run else GradeWork)(job, self.extent)

    def run_on(self, lease: Lease, conversations: Sequence[int]) -> bool:
        """Grade these alone, as one stage. Returns whether that was done and the job goes on."""
        from grading.jobs import loop

        extent = self.extent.model_copy(update={"conversations": tuple(conversations)})
        return loop.run_stage(lease, GradeWork(lease.job, extent))

    def for_retry(self, job: Job) -> "GradeSpec":
        title = f"Retry with {job.grader}: {counted(self.still_missing(job), 'item')} that had failed"
        extent = self.extent.model_copy(update={"failed_in": job.pk})
        kind = BatchSpec if isinstance(self, BatchSpec) else GradeSpec
        return kind(
            grader=self.grader, extent=extent, is_dry_run=self.is_dry_run, is_candidate=self.is_candidate, title=title
        )

    def still_missing(self, job: Job) -> int:
        given = Judgment.objects.filter(rater=OuterRef("grader"), assignment=None, item=OuterRef("item"))
        wanted = job.failures.filter(~Exists(given), item__response__run__in=job.project.runs.listed())
        return wanted.exclude(item__response__text=None).values("item").distinct().count()


class BatchSpec(GradeSpec):
    KIND = "batch"
    IS_SHARED = False

    def work(self, job: Job) -> GradeWork:
        return GradeWork(job, self.extent, is_batch=True)

    def run(self, lease: Lease) -> None:
        from grading.graders import batches

        work = self.work(lease.job)
        with lease.renewed() as job:
            job.total = job.handled + work.plan()[1]
        batches.run(lease, work)

    def cancel(self, job: Job) -> None:
        from grading.graders import batch_cancelling

        batch_cancelling.cancel(job)


class BaselineSpec(GradeSpec):
    KIND = "baseline"
    IS_SHARED = False

    def run(self, lease: Lease) -> None:
        from grading.graders import baseline

        project = lease.job.project
        with lease.kept_alive():
            lease.progress("Fitting to the physicians' labels")
            verdicts = baseline.predict(project, unjudged(self.extent.items(project), self.grader))
            for some in in_turns(sorted(verdicts.items()), VERDICTS_A_TURN):
                judgments.add_verdicts({self.grader: dict(some)})
        with lease.renewed() as job:
            job.total = job.done = len(verdicts)
        lease.end(Job.State.DONE, "")


def runnable(project: Project, name: str | None, *, actor: User | None = None) -> Grader:
    """Money is at stake, so a name may be left out only if it can be one thing."""
    if name != Rater.Method.BASELINE:
        configured = names.newest(project.raters.graders().listed().without_repeats().exclude(method=""))
        paid = [rater for rater in configured if not rater.is_baseline]
        rater = graders.named(project, name) if name else names.only(paid or configured, "grader", None, [])
        names.check_listed(project.raters.graders(), rater.name, "grader")
        if not rater.is_configured:
            message = f"The verdicts of “{rater}” were imported, so it cannot be asked for more. Give it a model."
            raise UserError(message, about="model")
        if not rater.is_baseline:
            return rater.grader
    from grading.graders import baseline

    return baseline.current(project, actor)


def spec_for(grader: Grader, options: GradeOptions) -> GradeSpec:
    return with_limit(unlimited_spec(grader, options), options.limit)


def with_limit(spec: GradeSpec, limit: int | None) -> GradeSpec:
    """Finding where a limit falls may take long."""
    if not limit:
        return spec
    items = spec.extent.items(Rater.objects.get(pk=spec.grader).project, only_first=True)
    left = unjudged(items, spec.grader).order_by("pk").values_list("pk", flat=True)
    extent = spec.extent.model_copy(update={"last_item": left[limit - 1 : limit].first()})
    return spec.model_copy(update={"extent": extent})


def unlimited_spec(grader: Grader, options: GradeOptions) -> GradeSpec:
    """Its title names the limit, which `with_limit` is yet to apply."""
    rater, run = grader.rater, options.run
    extent = Extent(run=run.pk if run else None, labelled=options.labelled)
    noun = "labelled item" if options.labelled else "item"
    scope = counted(options.limit, noun) if options.limit else f"all {noun}s"
    title = f"{'Try' if options.is_dry_run else 'Grade with'} {rater}: {scope}{f' of {run}' if run else ''}"
    is_batch = grader.config.get("batch") and not options.is_dry_run
    kind = BaselineSpec if rater.is_baseline else BatchSpec if is_batch else GradeSpec
    limits: dict[str, Any] = {"concurrency": options.concurrency, "cap": options.cap}
    return kind(grader=rater.pk, extent=extent, is_dry_run=options.is_dry_run, title=title, **limits)


def try_out(grader: Grader, *, actor: User) -> Job:
    project = grader.rater.project
    if not unjudged(Extent().items(project), grader.pk).exists():
        raise UserError(f"No item is left for “{grader.rater}” to try. Import responses, or make a new version.")
    return control.start(project, spec_for(grader, GradeOptions(limit=DRY_RUN_ITEMS, is_dry_run=True)), actor=actor)


def estimate(
    project: Project, spec: GradeSpec, plan: tuple[list[int], int] | None = None
) -> estimates.CostEstimate | None:
    job = control.build_job(project, spec)
    assert job.grader
    return None if job.grader.is_baseline else estimates.estimate(spec.work(job), output_per_verdict(job.grader), plan)


def without_verdict(job: Job) -> int:
    """Failed, tied or not reached: the items of the job's extent that still have no verdict."""
    spec = GradeSpec.model_validate(job.params)
    given = judgments.verdicts(spec.grader).filter(item=OuterRef("pk"))
    items = spec.extent.items(job.project).filter(~Exists(given))
    return (items.filter(criterion__scale="") if job.kind == BaselineSpec.KIND else items).count()
