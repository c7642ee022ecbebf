"""Studies get a question, a budget and a due date, and may ask about other kinds of criteria."""

from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def name_criteria(apps: Any, _: Any) -> None:
    for study in apps.get_model("reviews", "Study").objects.exclude(selection="disputes"):
        study.criteria = study.plan["criteria"] = "consensus" if study.consensus_only else "all"
        study.plan.pop("consensus_only", None)
        study.plan["search"] = ""
        study.save()


class Migration(migrations.Migration):
    dependencies = [("reviews", "0011_drop_ratings"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.AddField(
            model_name="case", name="was_done_when_settled", field=models.BooleanField(db_default=False)
        ),
        migrations.AddField(model_name="study", name="budget_hours", field=models.FloatField(null=True)),
        migrations.AddField(
            model_name="study",
            name="criteria",
            field=models.CharField(
                choices=[
                    ("all", "All criteria"),
                    ("consensus", "Consensus criteria"),
                    ("specific", "Case-specific criteria"),
                    ("checklist", "The checklist"),
                    ("scored", "The criteria that have points"),
                ],
                default="all",
                max_length=10,
            ),
        ),
        migrations.AddField(model_name="study", name="due", field=models.DateField(null=True)),
        migrations.AddField(
            model_name="study",
            name="ending",
            field=models.CharField(
                blank=True,
                choices=[
                    ("settled", "Stopped when settled"),
                    ("discord", "Physicians disagree"),
                    ("budget", "Budget spent"),
                    ("exhausted", "Out of responses"),
                    ("archived", "Responses archived"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(model_name="study", name="is_ending_untold", field=models.BooleanField(default=False)),
        migrations.AddField(
            model_name="study",
            name="lead",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="study",
            name="question",
            field=models.CharField(
                blank=True,
                choices=[
                    ("trust", "Can I trust this grader?"),
                    ("better", "Which model is better?"),
                    ("score", "What score would physicians give?"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddField(model_name="study", name="seconds_each", field=models.FloatField(default=100)),
        migrations.RunPython(name_criteria),
    ]
