from typing import Any

from django.db import models

from reviews.models.judgments import Rater
from reviews.models.projects import Project
from reviews.models.rubrics import Conversation
from reviews.models.undoing import Importable


class CurationTask(models.Model):
    """A physician's work on a conversation other than grading, such as vetting it or writing a response."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tasks", db_index=False)
    kind = models.CharField(max_length=20)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="tasks")
    # What its kind needs to know.
    params = models.JSONField(default=dict)
    language = models.CharField(max_length=40, default="")
    specialty = models.CharField(max_length=100, default="")
    # Who has it or, once it is finished, who did it.
    holder = models.ForeignKey(Rater, models.RESTRICT, null=True, related_name="tasks")
    expires = models.DateTimeField(null=True)
    # Those whose own work it checks.
    not_for = models.ManyToManyField(Rater, related_name="+")
    skipped_by = models.ManyToManyField(Rater, related_name="+")
    # The form as its holder last left it.
    draft: "models.JSONField[Any, dict[str, str | list[str]]]" = models.JSONField(default=dict)
    result = models.JSONField(default=dict)
    finished = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "finished"], name="open_tasks")]


class Variant(Importable):
    """A conversation that differs from another in a way that should not matter, and shares its rubric."""

    class Kind(models.TextChoices):
        REWORDED = "reworded"
        TRANSLATED = "translated", "In another language"
        DISTRACTED = "distracted", "An irrelevant detail added"

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="variant")
    # The original conversation, with the rubric that the variant takes once it is vetted.
    original = models.ForeignKey("Rubric", models.CASCADE, related_name="variants")
    # The name of the original's dataset.
    dataset = models.CharField(max_length=100)
    kind = models.CharField(max_length=12, choices=Kind)
