"""Erasing a conversation whose text must not be kept. This alone destroys what has been judged."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum, Value
from django.db.models.functions import Replace
from django.utils.html import escape

from grading.analysis import caching
from grading.housekeeping import traces
from grading.models import Draft, Failure, FrozenReport, Job
from reviews.core import bulk, deleting
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.core.records import digest
from reviews.datasets import conversations, versions, withholding
from reviews.exchange import uploads
from reviews.models import (
    Assignment,
    Conversation,
    Criterion,
    CurationTask,
    Edit,
    Entry,
    Judgment,
    Project,
    Rater,
    ReadingTime,
    Response,
    Run,
    SecondLook,
    User,
)
from reviews.people import audit

# A saved report cuts a long text short, so it is searched for only this much of one.
QUOTED = 30


@dataclass(frozen=True)
class Extent:
    """What erasing one conversation takes with it."""

    conversation_ids: set[int]
    criteria: list[Criterion]
    reports: list[FrozenReport]

    @classmethod
    def of(cls, conversation: Conversation) -> "Extent":
        ids = withholding.with_variants(conversation)
        criteria = [*withholding.own_criteria(ids), *_proposed_criteria(conversation.project, ids)]
        texts = [
            *withholding.criteria_as_written(criteria),
            *(turn["content"] for turn in withholding.texts(conversation).messages),
        ]
        quotes = [escape(text.strip()[:QUOTED]) for text in texts if len(text.strip()) >= QUOTED // 2]
        saved = conversation.project.frozen_reports.iterator(20)
        return cls(ids, criteria, [one for one in saved if any(quote in one.outputs["html"] for quote in quotes)])

    @property
    def responses(self) -> QuerySet[Response]:
        return Response.objects.filter(conversation__among=self.conversation_ids)

    def in_words(self) -> list[str]:
        judgments = Judgment.objects.filter(item__response__in=self.responses)
        labels = judgments.filter(rater__kind=Rater.Kind.PHYSICIAN).values("item", "rater").distinct().count()
        counts = {
            "variant of it,variants of it": len(self.conversation_ids) - 1,
            "response": self.responses.count(),
            "criterion of its own,criteria of its own": len(self.criteria),
            "verdict with its explanation,verdicts with their explanations": judgments.filter(
                rater__kind=Rater.Kind.GRADER
            ).count(),
            "label with any note or quote,labels with their notes and quotes": labels,
            "second look": SecondLook.objects.filter(item__response__in=self.responses).count(),
        }
        listed = ["its text, images and rubrics", *(counted(count, noun) for noun, count in counts.items() if count)]
        return listed + [f"the saved report “{report}”, which quotes it" for report in self.reports]


def named(project: Project, prompt_id: str) -> Conversation:
    found = project.conversations.filter(prompt_id=prompt_id.strip()).order_by("version").last()
    if found is None:
        raise UserError(f"The project has no conversation with the ID “{prompt_id}”.", about="conversation")
    return found


def erase(conversation: Conversation, *, actor: User | None = None) -> None:
    """Every figure becomes what it would be had the project never had the conversation."""
    ids = withholding.with_variants(conversation)
    _erase(conversation, versions.hash_ahead(conversation.project, versions.published_with(ids), ids), actor)


@transaction.atomic
def _erase(conversation: Conversation, hashes: versions.RowHashes, actor: User | None) -> None:
    project = conversation.project
    tries = list(project.jobs.exclude(exchanges=[]).select_for_update(no_key=True).order_by("pk"))
    project.bump_revision()
    Rater.bump_revision(bulk.ids_of(project.raters.all()))
    extent = Extent.of(conversation)
    ids = extent.conversation_ids
    description = (
        f"Erased the conversation “{conversation.prompt_id}”, with {counted(extent.responses.count(), 'response')}"
    )
    salt = project.erasures.values_list("salt", flat=True).first() or secrets.token_hex(16)
    for one in Conversation.objects.filter(pk__among=ids):
        if messages := withholding.texts(one).messages:
            project.erasures.create(salt=salt, digest=conversations.erasure_digest(salt, messages))
    _keep_hours(extent)
    _clear_jobs(project, extent, tries)
    _rename_studies(project, extent)
    Run.bump_revision(bulk.ids_of(extent.responses, "run"))
    published = bulk.ids_of(versions.published_with(ids))
    entries = Entry.objects.filter(conversation__among=ids)
    for dataset in entries.exclude(dataset__published=None).values_list("dataset", flat=True):
        project.datasets.filter(pk=dataset).update(erased=F("erased") + 1)
    for rows in (
        extent.responses,
        entries,
        Edit.objects.filter(after__conversation__among=ids),
        Conversation.objects.filter(pk__among=ids),
    ):
        deleting.purge(rows)
    deleting.purge(Criterion.objects.filter(pk__among=[criterion.pk for criterion in extent.criteria]))
    deleting.purge(project.frozen_reports.filter(pk__in=[report.pk for report in extent.reports]))
    versions.hash_again(project.datasets.filter(pk__in=published), hashes)
    audit.record(project, actor, description)
    transaction.on_commit(lambda: clear_files(project))


def clear_files(project: Project) -> None:
    """Uploads that wait at a preview go too, since any of them may be the file that it came in."""
    importing = project.jobs.filter(kind="import", state__in=Job.ACTIVE).values_list("params__uploads", flat=True)
    uploads.discard_all(project, but=list(importing))
    caching.forget_everything()
    traces.clear()


def _proposed_criteria(project: Project, conversation_ids: set[int]) -> QuerySet[Criterion]:
    """Those that a physician wrote for it, and that are in no rubric."""
    lists = CurationTask.objects.filter(conversation__among=conversation_ids).values_list("params__lines", flat=True)
    written = project.criteria.filter(digest__among={digest(line[0]) for lines in lists for line in lines or ()})
    return deleting.unused(Criterion, bulk.ids_of(written))


def _keep_hours(extent: Extent) -> None:
    """Physicians may be paid by them."""
    worked = Assignment.objects.filter(response__in=extent.responses, active_seconds__gt=0)
    for study, rater, seconds in worked.values_list("case__study", "rater").annotate(total=Sum("active_seconds")):
        ReadingTime.objects.create(study_id=study, rater_id=rater, action_id=secrets.token_hex(8), seconds=seconds)


def _clear_jobs(project: Project, extent: Extent, tries: list[Job]) -> None:
    """Jobs keep requests, replies and the causes of refusals, any of which may quote it."""
    responses, ids = bulk.ids_of(extent.responses), extent.conversation_ids
    for job in tries:
        job.exchanges = [exchange for exchange in job.exchanges if exchange["response"] not in responses]
        job.save(update_fields=["exchanges"])
    entries = list(bulk.ids_of(Entry.objects.filter(conversation__among=ids)))
    tasks = list(bulk.ids_of(CurationTask.objects.filter(conversation__among=ids)))
    deleting.purge(Draft.objects.filter(Q(params__entry__in=entries) | Q(params__task__in=tasks), job__project=project))
    Failure.objects.filter(job__project=project, item=None, conversation=None, draft=None).update(detail="")
    failed = project.jobs.filter(state=Job.State.FAILED)
    failed.update(message="It failed. Its cause was cleared when a conversation was erased, in case it quoted that.")


def _rename_studies(project: Project, extent: Extent) -> None:
    """The study of a rewritten criterion is named after its text."""
    for study in project.studies.filter(plan__criterion__in=[criterion.pk for criterion in extent.criteria]):
        old, new = study.plan["name"], "Rewritten: an erased criterion"
        project.audit_events.update(description=Replace("description", Value(old), Value(new)))
        study.name, study.plan["name"] = study.name.replace(old, new), new
        study.save()
