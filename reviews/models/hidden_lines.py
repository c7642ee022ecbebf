from typing import Any, TypeVar

from django.db import models

from reviews.models.rubrics import RubricItem

M = TypeVar("M", bound=models.Model)


class HiddenLine(models.Model):
    """A line that is about to join a checklist, or has left one. Nothing sees its items: see `hidden_lines.py`."""

    line = models.OneToOneField(RubricItem, models.CASCADE, primary_key=True, related_name="hidden")
    # It is to be deleted.
    is_discarded = models.BooleanField(default=False)
    # Grows as its items are added or deleted.
    revision = models.BigIntegerField(default=0)


class IsShown(models.Func):
    """Of a line's id, which may be null. It is worded so that neither database plans a query otherwise for it."""

    output_field = models.BooleanField()
    hidden = f"SELECT line_id FROM {HiddenLine._meta.db_table}"
    # SQLite reads no row for the second half while the first holds.
    template = f"(NOT EXISTS ({hidden}) OR COALESCE(%(expressions)s, 0) NOT IN ({hidden}))"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        """PostgreSQL would expect only half of all rows to pass `NOT IN`."""
        return self.as_sql(
            compiler, connection, template=f"(COALESCE(%(expressions)s, 0) <> ALL(ARRAY({self.hidden})))"
        )


class WithoutHiddenLines(models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(IsShown("rubric_item"))
