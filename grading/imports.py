"""An import of any kind, and its undoing. From a page or the API it is a job."""

from collections.abc import Sequence
from typing import ClassVar

from django.db import transaction

from grading.jobs import control, specs
from grading.jobs.leases import Lease
from grading.models import Job
from grading.moving import reading
from grading.moving import undoing as moving_undo
from reviews.core import disk
from reviews.core.errors import MustNotBeKept, UserError
from reviews.exchange import importing, resting, undoing, uploads
from reviews.exchange.files import archives
from reviews.exchange.files.contents import ProgressCallback
from reviews.exchange.files.meanings import AS_DETECTED, SheetOptions
from reviews.models import Import, Membership, Project
from reviews.people import access

# In bytes. A rehearsal holds the write lock as long as the import does.
MAX_REHEARSED = 8 * 2**20
# An import is taken up again after a crash, but may itself be what crashes.
MAX_ATTEMPTS = 2
SPLIT_IT = "Split the data into smaller files, and import them one at a time."


def import_files(
    slug: str,
    sources: Sequence[importing.Source],
    target: importing.ImportNames,
    progress: ProgressCallback,
    *,
    by: Membership | None = None,
) -> list[str]:
    """Returns what came of each file. No member means the operator, at the command line."""
    actor = by.user if by else None
    whole = whole_project_among(sources, target, by)
    try:
        with disk.sparing_reserve():
            if whole and whole.path:
                progress(importing.SAVING, 0, 0)
                return [reading.import_file(slug, whole.path, whole.name, actor=actor)]
            return list(map(str, importing.import_files(slug, sources, target, progress, actor=actor)))
    except MemoryError:
        raise UserError(f"The server ran out of memory. {SPLIT_IT}") from None


def whole_project_among(
    sources: Sequence[importing.Source], target: importing.ImportNames, by: Membership | None
) -> importing.Source | None:
    whole = next((one for one in sources if one.path and reading.is_project_file(one.path, one.name)), None)
    if whole and (len(sources) > 1 or target != importing.ImportNames()):
        raise UserError(f"{whole.name} is a whole project, which has its own names. Import it alone, and name nothing.")
    if whole and by and not access.allows(by, access.Right.ADMINISTER):
        raise UserError(f"{whole.name} is a whole project, with its graders and members, so it takes an admin.")
    return whole


def resting_on(entry: Import) -> list[str]:
    """The later work that keeps it from being undone, in words."""
    return moving_undo.resting_on(entry) if entry.project_digest else resting.on(entry)


def undo(entry: Import, *, by: Membership | None = None) -> None:
    if entry.project_digest and by and not access.allows(by, access.Right.ADMINISTER):
        raise UserError("It takes an admin to undo the import of a whole project.")
    project, actor = entry.project, by.user if by else None
    control.check_at_rest(project)

    def tidy_jobs() -> None:
        control.check_at_rest(project)  # one may have started while the import's rows were read
        control.delete_orphans(project)

    if entry.project_digest:
        with transaction.atomic():
            moving_undo.undo(entry, actor=actor)
            tidy_jobs()
    else:
        undoing.undo(entry, actor=actor, then=tidy_jobs)


class ImportSpec(specs.JobSpec):
    KIND: ClassVar[str] = "import"
    IS_SHARED = False
    IS_LOCAL = True
    WHY_NO_PAUSE = "An import can only be cancelled."
    member: int
    # The token under which the uploaded files are kept, and what was said of each.
    uploads: str
    sheets: list[SheetOptions] = []
    published: list[str]
    target: importing.ImportNames
    attempts: int = 0

    def outline(self) -> specs.Outline:
        files = [source.name for source in self.sources(Membership.objects.get(pk=self.member).project)]
        return specs.Outline(f"Import {', '.join(files)}", ["import"])

    def run(self, lease: Lease) -> None:
        project = lease.job.project
        try:
            summaries = self._attempt(lease)
        except UserError as error:
            # Its files otherwise stay for a day, to be tried again with other choices.
            if isinstance(error, MustNotBeKept | disk.DiskFull):
                uploads.discard(project, self.uploads)
            lease.end(Job.State.FAILED, f"{error}\nNothing was imported.")
        else:
            lease.end(Job.State.DONE, "\n".join(summaries))
            uploads.discard(project, self.uploads)

    def mark_cancelled(self, job: Job) -> bool:
        row = Job.objects.filter(pk=job.pk)
        stoppable = row.filter(state__in=Job.ACTIVE).exclude(message=importing.SAVING)
        if stoppable.update(state=Job.State.CANCELLED, message="Cancelled. Nothing was imported."):
            uploads.discard(job.project, self.uploads)
            return True
        if row.filter(state__in=[Job.State.CANCELLED, Job.State.FAILED]).exists():
            return False
        raise UserError("It was already being saved, which cannot be stopped. Once it is done, undo it under Data.")

    def _attempt(self, lease: Lease) -> list[str]:
        def progress(doing: str, done: int, total: int) -> None:
            lease.progress(doing, done, total)
            if lease.job.state == Job.State.CANCELLED:
                raise UserError("It was cancelled.")

        project = lease.job.project
        member = access.membership(project.members.get(pk=self.member).user, project.slug)
        if member is None:
            raise UserError("Whoever sent it has left the project.")
        if self.attempts >= MAX_ATTEMPTS:
            cause = "as happens when memory or the database's disk runs out"
            raise UserError(f"It was cut off {self.attempts} times, {cause}. {SPLIT_IT}")
        with lease.renewed() as job:
            job.params["attempts"] = self.attempts + 1
        with lease.kept_alive():
            return import_files(project.slug, self.sources(project), self.target, progress, by=member)

    def sources(self, project: Project) -> list[importing.Source]:
        kept = uploads.kept(project, self.uploads)
        said = zip(kept, self.sheets or [AS_DETECTED] * len(kept), strict=True)
        return [*map(importing.Source, self.published), *(importing.Source(*file, options) for file, options in said)]

    def rehearse(self, member: Membership) -> str:
        """What importing would do, in words, with nothing stored. Empty if the files are too large to try first."""
        project = member.project
        sources = self.sources(project)
        if (whole := whole_project_among(sources, self.target, member)) and whole.path:
            reading.check_room(project, whole.name)
            header = reading.header_of(whole.path, whole.name)
            return f"{whole.name} is the whole project “{header.name}”, with {reading.holdings(header)}."
        if self.published or sum(archives.size_of(one.path, one.name) for one in sources if one.path) > MAX_REHEARSED:
            return ""
        with disk.sparing_reserve():
            summaries = importing.import_files(project.slug, sources, self.target, actor=member.user, is_dry_run=True)
        return "\n".join(summary.in_words("will add") for summary in summaries)
