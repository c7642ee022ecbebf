"""Outcomes make room for a scale's levels, and ratings become labels on the five dimensions."""

from typing import Any

from django.db import migrations
from django.db.models import F

from reviews.core.records import digest
from reviews.datasets.starters import FIVE_DIMENSIONS


def renumber_outcomes(apps: Any, _: Any) -> None:
    apps.get_model("reviews", "Judgment").objects.filter(outcome__gt=1).update(outcome=F("outcome") + 98)


def complete_plans(apps: Any, _: Any) -> None:
    for study in apps.get_model("reviews", "Study").objects.exclude(selection="disputes"):
        study.plan["tag"] = ""
        study.save()


def turn_ratings_into_labels(apps: Any, _: Any) -> None:
    cases = apps.get_model("reviews", "Case").objects.filter(study__asks_ratings=True, purpose="grading")
    items, labels = apps.get_model("reviews", "Item"), apps.get_model("reviews", "Judgment")
    for project in set(cases.values_list("study__project", flat=True)):
        own, lines = cases.filter(study__project=project), _add_lines(apps, project)
        responses = set(own.values_list("response", flat=True))
        new = {
            (response, aspect): items(response_id=response, criterion_id=line.criterion_id, rubric_item=line)
            for response in sorted(responses)
            for aspect, line in lines.items()
        }
        items.objects.bulk_create(new.values(), batch_size=1000)
        rated = apps.get_model("reviews", "Assignment").objects.filter(case__in=own).exclude(ratings={})
        # Ratings were stored with the submission, so they came after whatever its answers came after.
        exposed = labels.objects.filter(
            assignment__in=rated, is_independent=False, created__lte=F("assignment__submitted")
        )
        exposed_ids = set(exposed.values_list("assignment", flat=True))
        given = [
            labels(
                item=new[one.response_id, aspect],
                rater_id=one.rater_id,
                assignment=one,
                outcome=value - 1,
                is_independent=one.pk not in exposed_ids,
                created=one.submitted or one.expires,
            )
            for one in rated
            for aspect, value in one.ratings.items()
        ]
        labels.objects.bulk_create(given, batch_size=1000)


def _add_lines(apps: Any, project: int) -> dict[str, Any]:
    """By the key that each rating was stored under."""
    lines = {}
    for position, line in enumerate(FIVE_DIMENSIONS):
        criterion = apps.get_model("reviews", "Criterion").objects.create(
            project_id=project,
            digest=digest([line.criterion, line.scale]),
            text=line.criterion,
            scale=line.scale,
            name=line.name,
        )
        lines[line.name.lower()] = apps.get_model("reviews", "RubricItem").objects.create(
            position=position, criterion=criterion, points=0, tags=list(line.tags)
        )
    return lines


class Migration(migrations.Migration):
    dependencies = [("reviews", "0009_checklists")]
    operations = [
        migrations.RunPython(renumber_outcomes),
        migrations.RunPython(complete_plans),
        migrations.RunPython(turn_ratings_into_labels),
    ]
