"""Conversations, criteria and rubrics. Their text never changes: an edit is a new row."""

import json
from typing import Any

from django.db import models
from django.db.models import Q

from reviews.core import scales
from reviews.core.records import Message, RubricLine
from reviews.models.archivable import Archivable, ArchivableQuerySet
from reviews.models.indexes import where_set
from reviews.models.projects import Project
from reviews.models.undoing import Importable

CANARY_START = "healthbench:"
# Each was fitted to the published dataset of that name, and says nothing of any other rubrics.
LENGTH_PENALTIES = {"main": 0.0299, "hard": 0.0392, "consensus": 0.0020, "professional": 0.0147}


MAX_NAME = 100
# Few criteria are, so these have an index.
IS_NAMED_OR_SCALED = Q(name__gt="") | Q(scale__gt="")


class Unescaped(json.JSONEncoder):
    """SQLite keeps JSON as it is written, and a search must find "é" in it."""

    def __init__(self, **options: Any) -> None:
        options["ensure_ascii"] = False
        super().__init__(**options)


class Origin(models.TextChoices):
    IMPORTED = "imported", "Imported"
    PHYSICIAN = "physician", "Physician-written"
    MODEL = "model", "Model-drafted"
    EDITOR = "editor", "Written by an admin"


class Status(models.TextChoices):
    """Only a conversation that is ready can be in a dataset."""

    TO_VET = "to_vet", "Waiting to be vetted"
    NEEDS_RUBRIC = "needs_rubric", "Waiting for its rubric"
    IN_REVIEW = "in_review", "Rubric in review"
    READY = "ready"
    REJECTED = "rejected"


class Benchmark(models.TextChoices):
    HEALTHBENCH = "healthbench"
    PROFESSIONAL = "professional"


class Authored(models.Model):
    """Where a text came from."""

    origin = models.CharField(max_length=10, choices=Origin, db_default=Origin.IMPORTED)
    author = models.ForeignKey("Rater", models.RESTRICT, null=True, related_name="+", db_index=False)
    accepted_by = models.ForeignKey("Rater", models.RESTRICT, null=True, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Conversation(Authored):
    project = models.ForeignKey(Project, models.CASCADE, related_name="conversations", db_index=False)
    prompt_id = models.CharField(max_length=200)
    version = models.PositiveIntegerField(db_default=1)
    status = models.CharField(max_length=12, choices=Status, db_default=Status.READY)
    # False until an eval or meta-evaluation file says which system messages are the conversation's own.
    is_settled = models.BooleanField(db_default=True)
    # From its `language:` tag or detected; empty if unknown, null until detection has run.
    language = models.CharField(max_length=40, null=True)
    tags: "models.JSONField[Any, list[str]]" = models.JSONField(default=list, encoder=Unescaped)
    canary = models.TextField(db_default="")
    # It goes only to model servers that are approved for patient data.
    may_hold_patient_data = models.BooleanField(default=False, db_default=False)
    # Empty when only a label sheet has named the conversation.
    messages: "models.JSONField[Any, list[Message]]" = models.JSONField(encoder=Unescaped)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "prompt_id", "version"], name="one_conversation")]
        indexes = [where_set("author", "conversation_authors"), where_set("accepted_by", "conversation_vetters")]


class Image(models.Model):
    """One that a conversation's messages refer to. It is kept apart from them, since everything reads those."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="images")
    # As `images.reference_to` spells it.
    reference = models.CharField(max_length=71)
    data_url = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reference", "conversation"], name="one_image")]


class IdealAnswer(Importable):
    """An eval file's `ideal_completions_data`, kept apart because it is large and seldom read."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="ideal")
    data = models.JSONField()


class Criterion(Authored):
    """A text with its scale."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="criteria", db_index=False)
    digest = models.CharField(max_length=32)
    text = models.TextField()
    # As `scales.parse` spells it. Empty for yes/no.
    scale = models.TextField(default="", db_default="")
    # One that is asked of every response has a short name. It is no part of what is judged.
    name = models.CharField(max_length=MAX_NAME, default="", db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_criterion")]
        indexes = [
            where_set("author", "criterion_authors"),
            where_set("accepted_by", "criterion_reviewers"),
            models.Index(fields=["project"], condition=IS_NAMED_OR_SCALED, name="named_or_scaled"),
        ]

    @property
    def levels(self) -> scales.Scale:
        return scales.parse(self.scale)


class Rubric(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="rubrics", db_index=False)
    digest = models.CharField(max_length=32)
    # Where it, or the rubric that it is an edit of, was published. Empty for anyone else's.
    benchmark = models.CharField(max_length=12, choices=Benchmark, db_default="")
    # The rest sums up its items, so that lists need not read them.
    has_positive = models.BooleanField(db_default=False)
    # Its axes, each between line ends.
    axes = models.TextField(db_default="")
    # The positions of each two criteria that are nearly the same, as "0-3 2-5"; null until looked for.
    duplicates = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "digest"], name="one_rubric")]


class RubricItem(Importable):
    """A line of one conversation's rubric, or of a dataset's checklist, or else one of the ratings that studies ask."""

    rubric = models.ForeignKey(Rubric, models.CASCADE, null=True, related_name="items", db_index=False)
    dataset = models.ForeignKey("Dataset", models.CASCADE, null=True, related_name="checklist", db_index=False)
    position = models.PositiveSmallIntegerField()
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="rubric_items")
    # Outside a rubric, zero keeps it out of the score.
    points = models.FloatField()
    tags: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rubric", "position"], name="one_rubric_item")]
        indexes = [where_set("dataset", "checklists"), where_set("source", "imported_lines")]

    @property
    def line(self) -> RubricLine:
        criterion = self.criterion
        return RubricLine(criterion.text, self.points, tuple(self.tags), criterion.scale, criterion.name)


class Dataset(Archivable, Importable):
    """One version of a named set of rubrics. Once it has a run its rubrics stay; once published, all of it does."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="datasets", db_index=False)
    name = models.CharField(max_length=100)
    version = models.PositiveIntegerField(default=1)
    published = models.DateTimeField(null=True)
    # The SHA-256 of its content, once it is published.
    digest = models.CharField(max_length=64, blank=True)
    # A penalty that was chosen for it, in place of what `penalties.of` would give. Zero is none.
    length_penalty = models.FloatField(null=True)
    # How many of its conversations were erased after it was published, which changed its digest.
    erased = models.PositiveIntegerField(default=0, db_default=0)

    objects = ArchivableQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name", "version"], name="one_dataset")]

    def __str__(self) -> str:
        return self.name if self.version == 1 else self.exact

    @property
    def exact(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def has_points(self) -> bool:
        """Whether any of its responses could have a score."""
        return self.entries.filter(rubric__has_positive=True).exists() or self.checklist.filter(points__gt=0).exists()

    @property
    def cited(self) -> str:
        since = f", with {self.erased:,} erased since it was published" if self.erased else ""
        return f"{self.exact} (SHA-256 {self.digest[:12]}{since})" if self.published else str(self)


class Entry(Importable):
    """The rubric that a dataset gives a conversation."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="entries", db_index=False)
    conversation = models.ForeignKey(Conversation, models.RESTRICT, related_name="entries")
    rubric = models.ForeignKey(Rubric, models.RESTRICT, related_name="entries")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "conversation"], name="one_entry")]
