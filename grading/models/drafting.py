from typing import Any

from django.db import models

from grading.models.jobs import Job
from reviews.core.records import Message
from reviews.models import Project, Rater


class Drafter(models.Model):
    """The model that drafts variants, conversations and suggestions for a project's physicians."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="drafter")
    config = models.JSONField()
    # The name of the dataset that new conversations join.
    dataset = models.CharField(max_length=100)


class Draft(models.Model):
    """One thing that a job has yet to draft. Deleted once it is drafted, and kept if that fails."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="drafts")
    kind = models.CharField(max_length=20)
    params = models.JSONField()


class Chat(models.Model):
    """The red-teaming conversation that a physician is in the middle of."""

    rater = models.OneToOneField(Rater, models.CASCADE, related_name="chat")
    messages: "models.JSONField[Any, list[Message]]" = models.JSONField(default=list)
    # The job that answers its last message.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")

    @property
    def is_waiting(self) -> bool:
        return self.job is not None and self.job.state in Job.ACTIVE

    @property
    def is_answered(self) -> bool:
        return bool(self.messages) and self.messages[-1]["role"] == "assistant"
