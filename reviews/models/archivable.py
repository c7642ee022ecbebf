from typing import Self, TypeVar

from django.db import models

M = TypeVar("M", bound=models.Model, covariant=True)


class ArchivableQuerySet(models.QuerySet[M]):
    def listed(self) -> Self:
        """Those that are not archived."""
        return self.filter(is_archived=False)


class Archivable(models.Model):
    """Once archived it is in no list and no choice. Its own page still opens, and what rests on it stays."""

    is_archived = models.BooleanField(default=False, db_default=False)

    class Meta:
        abstract = True
