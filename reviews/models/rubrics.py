"""Conversations, criteria and rubrics. Their text never changes: an edit is a new row."""

from typing import Any, TypedDict

from django.db import models

from reviews.models.projects import Project


class Message(TypedDict):
    role: str
    content: str


class Conversation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="conversations", db_index=False)
    prompt_id = models.CharField(max_length=200)
    version = models.PositiveIntegerField(db_default=1)
    # False until an eval or meta-evaluation file says which system messages are the conversation's own.
    is_settled = models.BooleanField(db_default=True)
    # From its `language:` tag or detected; empty if unknown, null until detection has run.
    language = models.CharField(max_length=40, null=True)
    tags: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    canary = models.TextField(db_default="")
    # Empty when only a label sheet has named the conversation.
    messages: "models.JSONField[Any, list[Message]]" = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "prompt_id", "version"], name="one_conversation")]


class IdealAnswer(models.Model):
    """An eval file's `ideal_completions_data`, kept apart because it is large and seldom read."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="ideal")
    data = models.JSONField()


class Criterion(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="criteria", db_index=False)
    digest = models.CharField(max_length=32)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_criterion")]


class Rubric(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="rubrics", db_index=False)
    digest = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "digest"], name="one_rubric")]


class RubricItem(models.Model):
    rubric = models.ForeignKey(Rubric, models.CASCADE, related_name="items", db_index=False)
    position = models.PositiveSmallIntegerField()
    criterion = models.ForeignKey(Criterion, models.RESTRICT, related_name="rubric_items")
    points = models.FloatField()
    tags: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rubric", "position"], name="one_rubric_item")]


class Dataset(models.Model):
    """One version of a named set of rubrics. It may gain conversations; those it has stay as they are."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="datasets", db_index=False)
    name = models.CharField(max_length=100)
    version = models.PositiveIntegerField(default=1)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name", "version"], name="one_dataset")]

    def __str__(self) -> str:
        return self.name if self.version == 1 else f"{self.name}@{self.version}"


class Entry(models.Model):
    """The rubric that a dataset gives a conversation."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="entries", db_index=False)
    conversation = models.ForeignKey(Conversation, models.RESTRICT, related_name="entries")
    rubric = models.ForeignKey(Rubric, models.RESTRICT, related_name="entries")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "conversation"], name="one_entry")]
