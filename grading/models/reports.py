from django.conf import settings
from django.db import models

from reviews.models import Project


class FrozenReport(models.Model):
    """An agreement report as it stood. Its outputs are stored whole, so no later label or release alters them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="frozen_reports")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT)
    title = models.CharField(max_length=300)
    conclusion = models.TextField()
    # The link's parameters, with the grader's version, which lead to the same report on today's labels.
    query = models.TextField()
    created = models.DateTimeField(auto_now_add=True)
    # By format, with the page's own markup under "page".
    outputs = models.JSONField()
