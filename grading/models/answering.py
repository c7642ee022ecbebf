from django.db import models

from reviews.models import Response, Run


class Responder(models.Model):
    """The model and settings behind a run that was answered here. They never change."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="responder")
    config = models.JSONField()
    by_operator = models.BooleanField(default=False)


class Reasoning(models.Model):
    """What a model thought before it answered. It is kept apart, and never graded."""

    response = models.OneToOneField(Response, models.CASCADE, primary_key=True, related_name="reasoning")
    text = models.TextField()
