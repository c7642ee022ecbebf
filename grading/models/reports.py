from typing import Any

from django.conf import settings
from django.db import models

from reviews.models import Archivable, ArchivableQuerySet, Project


class FrozenReport(Archivable):
    """A saved report, as it stood. Its outputs are stored whole, so no later label or release alters them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="frozen_reports")
    # None if it came in a project's file.
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    name = models.CharField(max_length=300, default="")
    title = models.CharField(max_length=300)
    conclusion = models.TextField()
    # In words.
    filters: "models.JSONField[Any, list[str]]" = models.JSONField(default=list)
    # The report's page, from the project's own address.
    path = models.CharField(max_length=100, default="agreement/")
    # The link's parameters, with the grader's version, which lead to the same report on today's labels.
    query = models.TextField()
    created = models.DateTimeField(auto_now_add=True)
    # By format, with the page's own markup under "page".
    outputs = models.JSONField()

    objects = ArchivableQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
