"""A model drafts something for physicians to vet. Each kind of draft says what to ask and what to do with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from django.core.exceptions import ObjectDoesNotExist
from django.db import transaction
from django.db.models import QuerySet
from django.utils.module_loading import import_string
from pydantic import Field

from grading.jobs import control, specs
from grading.llm import config, servers
from grading.llm.calls import Call, Result
from grading.llm.config import ModelConfig
from grading.llm.replies import Reply
from grading.models import Draft, Drafter, Failure, Job
from reviews.core.errors import UserError
from reviews.core.records import Message
from reviews.datasets import names
from reviews.models import Project, User
from reviews.people import audit

CONCURRENCY = 16
KINDS = {
    "variant": "grading.drafting.variants.VariantDraft",
    "conversation": "grading.drafting.conversations.ConversationDraft",
    "sample": "grading.drafting.rubric_help.SampleResponse",
    "suggestions": "grading.drafting.rubric_help.Suggestions",
    "reply": "grading.drafting.red_team.ChatReply",
}


@dataclass(frozen=True)
class DraftKind:
    """Its fields are stored as `Draft.params`."""

    KIND: ClassVar[str]

    def __str__(self) -> str:
        """What it is a draft of, for a list of failures."""
        raise NotImplementedError

    def ask(self) -> list[Message]:
        raise NotImplementedError

    def holds_patient_data(self) -> bool:
        return False

    def read(self, text: str) -> Any:
        """The draft in a reply's text, or an `Unreadable`."""
        return text

    def store(self, project: Project, value: Any) -> None:
        raise NotImplementedError

    def follow(self, retry: Job) -> None:
        """Have whatever waits for it wait for this job."""


def kind_of(draft: Draft) -> DraftKind:
    kind: DraftKind = import_string(KINDS[draft.kind])(**draft.params)
    return kind


class DraftSpec(specs.JobSpec):
    KIND: ClassVar[str] = "draft"
    config: ModelConfig
    title: str = Field(default="", exclude=True)

    def outline(self) -> specs.Outline:
        servers.check(self.config.base_url, by_operator=False)
        return specs.Outline(self.title, [], self.config.is_priced)

    def work(self, job: Job) -> "DraftWork":
        return DraftWork(job, self.config)

    def for_retry(self, job: Job) -> "DraftSpec":
        """With today's drafting model, since the earlier one may be why it failed."""
        model = ModelConfig.model_validate(job.project.drafter.config)
        return DraftSpec(config=model, title=f"Retry: {job.title.removeprefix('Retry: ')}")

    def hand_over(self, job: Job, retry: Job) -> None:
        failed = list(_failed_drafts(job))
        Draft.objects.bulk_create(Draft(job=retry, kind=draft.kind, params=draft.params) for draft in failed)
        for draft in failed:
            kind_of(draft).follow(retry)

    def still_missing(self, job: Job) -> int:
        return _failed_drafts(job).count()


def _failed_drafts(job: Job) -> QuerySet[Draft]:
    return job.drafts.filter(failure__isnull=False).order_by("pk")


@transaction.atomic
def choose_drafter(project: Project, settings: dict[str, Any], dataset: str, *, actor: User) -> None:
    project.bump_revision()
    model = config.build(ModelConfig, settings)
    servers.check(model.base_url, by_operator=False)
    dataset = names.new(project.datasets.all(), dataset, "dataset")
    Drafter.objects.update_or_create(project=project, defaults={"config": model.model_dump(), "dataset": dataset})
    audit.record(project, actor, f"Made {model.model} the drafting model")


@transaction.atomic
def start(project: Project, title: str, drafts: Sequence[DraftKind], *, actor: User | None = None) -> Job:
    """Have the project's drafting model make these drafts."""
    drafter = Drafter.objects.filter(project=project).first()
    if drafter is None:
        raise UserError("The project has no drafting model yet. An admin chooses one under Rubrics, Authoring.")
    if not drafts:
        raise UserError("There is nothing to draft.")
    ModelConfig.model_validate(drafter.config).cleared(any(draft.holds_patient_data() for draft in drafts))
    job = control.start(project, DraftSpec(config=drafter.config, title=title, concurrency=CONCURRENCY), actor=actor)
    Draft.objects.bulk_create(Draft(job=job, kind=draft.KIND, params=asdict(draft)) for draft in drafts)
    return job


def trouble(job: Job | None) -> str:
    """Why a job did not draft all that it was asked to, for a physician who cannot open its page."""
    if job and job.state in (Job.State.PAUSED, Job.State.FAILED):
        return "it has stopped. An admin can see why, under Models, Jobs."
    return (job and job.failures.values_list("reason", flat=True).first()) or ""


class DraftWork:
    def __init__(self, job: Job, model: ModelConfig) -> None:
        self.job, self.config = job, model

    def configs(self) -> list[ModelConfig]:
        servers.check(self.config.base_url, by_operator=False)
        return [self.config.cleared(any(kind_of(draft).holds_patient_data() for draft in self.job.drafts.all()))]

    def plan(self) -> tuple[list[int], int]:
        keys = list(self.job.drafts.filter(failure=None).order_by("pk").values_list("pk", flat=True))
        return keys, len(keys)

    def calls(self, keys: list[int]) -> list[Call]:
        calls = []
        for draft in self.job.drafts.filter(pk__in=keys):
            kind = kind_of(draft)
            with suppress(ObjectDoesNotExist):  # what it is about has been deleted since
                model = self.config.cleared(kind.holds_patient_data())
                calls.append(Call(model, model.request(kind.ask()), kind, task=draft.pk))
        return calls

    def read(self, call: Call, reply: Reply) -> Any:
        return call.subject.read(reply.whole_text())

    def save(self, job: Job, results: list[Result]) -> None:
        for result in results:
            draft = self.job.drafts.filter(pk=result.call.task, failure=None).first()
            if draft is None:
                continue  # another worker was quicker, or its conversation has been erased
            if failure := result.failure:
                Failure.objects.create(job=self.job, draft=draft, reason=failure.reason, detail=failure.detail)
            else:
                draft.delete()
                result.call.subject.store(job.project, result.value)

    def conclude(self, job: Job) -> None:
        job.message = "What was drafted waits for physicians, in their queue." if job.done else ""
