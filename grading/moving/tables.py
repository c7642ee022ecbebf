"""What a project's file holds of each table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Model, Q, QuerySet

from grading.models import Failure, FrozenReport, Grader, Improvement, Job, Proposal, Reasoning, Responder, TunedPrompt
from grading.trials.models import Adjudication, Encounter, Patient, Protocol, Trial
from reviews import models as m
from reviews.datasets import hidden_lines
from reviews.models.hidden_lines import IsShown


@dataclass(frozen=True)
class KeysOf:
    """A JSON object whose keys are ids."""

    model: type[Model]


@dataclass(frozen=True)
class Table:
    model: type[Model]
    # The path from a row to its project.
    path: str = "project"
    only: Q = field(default_factory=Q)
    # The columns that stay behind, since they name a person, hold a secret, or mean nothing elsewhere.
    left: tuple[str, ...] = ()
    # Of its JSON columns, where they hold ids, and of which model.
    ids: Mapping[str, Any] = field(default_factory=dict)
    # The keys of its JSON columns that stay behind.
    left_keys: Mapping[str, str] = field(default_factory=dict)
    # The values that every row arrives with, whatever the file says.
    fixed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.model._meta.db_table)

    @property
    def has_own_ids(self) -> bool:
        return not self.model._meta.pk.is_relation

    @property
    def columns(self) -> list[Any]:
        """Those that are in the file."""
        absent = {"id", "project", "revision", *self.left, *self.fixed}
        return [column for column in self.model._meta.concrete_fields if column.name not in absent]

    def rows(self, project: m.Project) -> QuerySet[Any]:
        return self.model._base_manager.filter(self.only, **{self.path: project})


# The columns that hold messages. In the file these have their images inside them.
OF_MESSAGES = ("messages", "preamble")
ON_CONVERSATION, ON_RESPONSE = "conversation__project", "response__run__project"
PAID_WORK = ["grade", "settle", "sample", "batch", "baseline", "respond"]
TASK_IDS = {"run": m.Run, "rubric": m.Rubric, "shown": m.Response, "writers": m.Rater}
JOB_IDS = {"grader": m.Rater, "then_grade": m.Rater, "replaces": m.Rater, "run_id": m.Run, "failed_in": Job}
JOB_IDS_OF_EXTENT = {
    "extent": {"run": m.Run, "runs": m.Run, "conversations": m.Conversation, "last_item": m.Item, "failed_in": Job}
}
# An encounter that waits for its adjudicator cannot be judged without the notes, which stay behind.
IS_OPEN_ENCOUNTER = Q(finished=None, kind="trial-encounter")
# Of a membership. An invitation's words may name people.
INVITATION = ("invited", "message", "purpose", "expected_hours", "due")

TABLES = [
    Table(
        m.Import,
        only=Q(undone=None, project_digest=""),
        left=("actor", "name", "summary", "repeats", "project_digest", "last_ids", "undone"),
        fixed={"has_moved": True},
    ),
    Table(m.SetAside, only=Q(ended=None)),
    Table(m.AuditEvent, only=Q(subject="margin"), left=("actor", "target_kind", "target_id")),
    Table(m.Erasure),
    Table(m.Rater, left=("name_in_sheet",)),
    Table(m.Membership, left=("user", "full_name", "reminded", *INVITATION)),
    Table(Grader, "rater__project", ids={"config": {"members": m.Rater}}, fixed={"by_operator": False}),
    Table(TunedPrompt),
    Table(m.Conversation),
    Table(m.IdealAnswer, ON_CONVERSATION),
    Table(m.Criterion, only=~Q(pk__in=hidden_lines.criteria())),
    Table(m.Rubric, ON_CONVERSATION),
    Table(m.RubricIndex, f"rubric__{ON_CONVERSATION}"),
    Table(m.Dataset),
    Table(m.RubricItem, "criterion__project", only=Q(IsShown("pk"))),
    Table(m.Entry, "dataset__project"),
    Table(m.Edit, "dataset__project", left=("event",)),
    Table(m.Withdrawal, "dataset__project"),
    Table(m.Rewrite, "new__project"),
    Table(m.Variant, ON_CONVERSATION),
    Table(m.ConsensusCriterion),
    Table(m.Scenario),
    Table(m.Run),
    Table(m.Run.started_from.through, "from_run__project"),
    Table(Responder, "run__project", fixed={"by_operator": False}),
    Table(m.Response, "run__project"),
    Table(Reasoning, ON_RESPONSE),
    Table(m.Item, ON_RESPONSE, only=Q(IsShown("rubric_item"))),
    Table(
        m.Study,
        left=("lead", "is_ending_untold", "next_reminders"),
        ids={"plan": {"picked": m.Response, "criterion": m.Criterion}},
        left_keys={"plan": "physician"},
    ),
    Table(m.Case, "study__project", ids={"item_ids": m.Item, "answer_key": KeysOf(m.Item)}),
    Table(m.Assignment, "rater__project"),
    Table(m.Judgment, f"item__{ON_RESPONSE}"),
    Table(m.SecondLook, "assignment__rater__project"),
    Table(m.Exposure, ON_RESPONSE),
    Table(m.Enrolment, "study__project"),
    Table(m.ReadingTime, "study__project"),
    Table(m.Flag, "rater__project"),
    Table(m.CurationTask, only=~IS_OPEN_ENCOUNTER, ids={"params": TASK_IDS}, left_keys={"params": "jobs"}),
    Table(m.CurationTask.not_for.through, "rater__project", only=~Q(curationtask__kind="trial-encounter")),
    Table(m.CurationTask.skipped_by.through, "rater__project", only=~Q(curationtask__kind="trial-encounter")),
    Table(
        Job,
        only=Q(kind__in=PAID_WORK),
        left=("message", "is_attended", "locks", "workers", "is_planned", "exchanges"),
        ids={"params": JOB_IDS | JOB_IDS_OF_EXTENT},
    ),
    Table(Failure, "job__project", only=Q(IsShown("item__rubric_item"), job__kind__in=PAID_WORK), left=("draft",)),
    Table(Improvement, "old__project", left=("job", "actor"), ids={"tuning_items": m.Item, "test_items": m.Item}),
    Table(Proposal, "improvement__old__project", left=("text",)),
    # A saved page is drawn as it was stored, so none is taken from a file. Its downloads are.
    Table(FrozenReport, left=("author", "path", "query"), left_keys={"outputs": "page"}),
    Table(Trial, left=("salt", "token_digest", "job"), fixed={"is_copy": True}),
    Table(Protocol, "trial__project"),
    Table(Patient, "trial__project"),
    Table(Encounter, "trial__project", left=("explanation",)),
    Table(Adjudication, "encounter__trial__project", only=Q(task__finished__isnull=False)),
]
Translate = Callable[[type[Model], Any], int | None]


def owner_of_ids(model: type[Model]) -> type[Model]:
    """A grader's id is its rater's."""
    key: Any = model._meta.pk
    return key.related_model if key.is_relation else model


def cleaned(table: Table, column: str, value: Any, translate: Translate) -> Any:
    """The value of a JSON column, with its ids translated and without what stays behind."""
    if isinstance(value, dict) and column in table.left_keys:
        value.pop(table.left_keys[column], None)
    return _translated(value, table.ids[column], translate) if column in table.ids else value


def _translated(value: Any, where: Any, translate: Translate) -> Any:
    """An id whose row is gone is dropped from a list, and is otherwise null."""
    if value is None:
        return None
    if isinstance(where, dict):
        return value | {key: _translated(value[key], inner, translate) for key, inner in where.items() if key in value}
    if isinstance(where, KeysOf):
        pairs = ((translate(where.model, int(key)), inner) for key, inner in value.items())
        return {str(key): inner for key, inner in pairs if key is not None}
    if isinstance(value, list):
        return [found for one in value if (found := translate(where, one)) is not None]
    return translate(where, value)
