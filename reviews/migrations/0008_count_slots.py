"""A case knew only how many slots it had left, and a skip was only a state."""

from typing import Any

from django.db import migrations
from django.db.models import Count, F, OuterRef, Subquery
from django.db.models.functions import Coalesce


def count_slots(apps: Any, _: Any) -> None:
    held = apps.get_model("reviews", "Assignment").objects.filter(
        case=OuterRef("pk"), purpose__in=["grading", "adjudication"], state__in=["open", "submitted"]
    )
    taken = Subquery(held.values("case").annotate(n=Count("pk")).values("n"))
    apps.get_model("reviews", "Case").objects.update(slots=F("open_slots") + Coalesce(taken, 0))
    apps.get_model("reviews", "Assignment").objects.filter(state="skipped").update(was_skipped=True)


class Migration(migrations.Migration):
    dependencies = [("reviews", "0007_undoing")]
    operations = [migrations.RunPython(count_slots, migrations.RunPython.noop)]
