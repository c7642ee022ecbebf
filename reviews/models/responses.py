from collections.abc import Iterable
from typing import Any, Self

from django.db import models, transaction
from django.db.models import F, Q

from reviews.core.records import Message
from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.hidden_lines import WithoutHiddenLines
from reviews.models.indexes import where_set
from reviews.models.projects import Project
from reviews.models.rubrics import Conversation, Criterion, Dataset, RubricItem
from reviews.models.undoing import Importable, Separable


class RunQuerySet(ArchivableQuerySet["Run"]):
    def listed(self) -> Self:
        """A run is archived with its dataset."""
        return super().listed().exclude(dataset__is_archived=True)

    def scored(self) -> Self:
        """Those that are listed and have rubrics, and so scores."""
        return self.listed().exclude(dataset=None).select_related("dataset").order_by("pk")


class Run(Archivable, Importable, Separable):
    """One system's responses to a dataset."""

    # None while it is being made or deleted in many transactions, so that nothing shows it: see `detached.py`.
    # It is typed as never None, since nothing but that module loads such a run.
    project: "models.ForeignKey[Project | int | None, Project]" = models.ForeignKey(  # type: ignore[assignment]
        Project, models.CASCADE, null=True, related_name="runs", db_index=False
    )
    name = models.CharField(max_length=100)
    # None for the responses of a meta-evaluation or a label sheet, which have no rubrics and no scores.
    dataset = models.ForeignKey(Dataset, models.RESTRICT, null=True, related_name="runs")
    family = models.CharField(max_length=100, blank=True)
    released = models.DateField(null=True, blank=True)
    # Dollars a response, where its responses do not record their cost.
    price = models.FloatField(null=True, blank=True)
    by_physicians = models.BooleanField(default=False)
    # The runs whose responses its physicians were shown.
    started_from = models.ManyToManyField("self", symmetrical=False, related_name="+")
    # The run that it is a copy of, on an earlier version of the dataset.
    carried_from = models.OneToOneField("self", models.RESTRICT, null=True, related_name="carried_to")
    # Grows whenever its responses or the verdicts on them change; cached scores are keyed on it.
    revision = models.BigIntegerField(db_default=0)

    objects = RunQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_run")]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def bump_revision(ids: Iterable[int]) -> None:
        runs = Run.objects.filter(pk__in=set(ids))
        with transaction.atomic(savepoint=False):
            # In one order, so that two graders' jobs cannot deadlock.
            list(runs.select_for_update(no_key=True).order_by("pk").values_list("pk"))
            runs.update(revision=F("revision") + 1)


class Response(Importable):
    run = models.ForeignKey(Run, models.CASCADE, related_name="responses")
    conversation = models.ForeignKey(Conversation, models.RESTRICT, related_name="responses")
    completion_id = models.CharField(max_length=200)
    occurrence = models.PositiveIntegerField(db_default=0)
    # The physician who wrote it, who is never asked to grade it.
    author = models.ForeignKey("Rater", models.RESTRICT, null=True, related_name="+", db_index=False)
    length = models.PositiveIntegerField(db_default=0)
    usage = models.JSONField(null=True)
    # The system messages that the responding model saw first, in place of the conversation's own.
    preamble: "models.JSONField[Any, list[Message] | None]" = models.JSONField(null=True)
    # None when only a label sheet has named the response. An empty text is a real, empty answer.
    text = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["completion_id", "run", "occurrence"], name="one_response")]
        indexes = [
            where_set("source", "imported_responses"),
            where_set("author", "response_authors"),
            models.Index(fields=["run"], condition=Q(text=None), name="textless_responses"),
        ]


# Of an item: a study's ratings brought it, and no rubric or checklist.
IS_RATING = Q(rubric_item__isnull=False, rubric_item__rubric=None, rubric_item__dataset=None)


class Item(Importable):
    """One criterion on one response: the thing that physicians label and graders give verdicts on."""

    response = models.ForeignKey(Response, models.CASCADE, related_name="items", db_index=False)
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="items", db_index=False)
    occurrence = models.PositiveSmallIntegerField(db_default=0)
    rubric_item = models.ForeignKey(RubricItem, models.RESTRICT, null=True, related_name="+", db_index=False)
    # The `cluster:` tag of a consensus criterion; empty for any other.
    cluster = models.CharField(max_length=200, db_default="")

    objects = WithoutHiddenLines()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["response", "criterion", "occurrence"], name="one_item")]
        indexes = [
            where_set("source", "imported_items"),
            where_set("rubric_item", "items_of_line"),
            models.Index(fields=["criterion"], name="items_of_criterion"),
            # Those that came with labels alone, which are few among a project's runs.
            models.Index(fields=["criterion"], condition=Q(rubric_item=None), name="items_of_no_line"),
        ]

    @property
    def points(self) -> float | None:
        return self.rubric_item.points if self.rubric_item else None
