"""Studies get a question, a budget and a due date; members an invitation; physicians a second look."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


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
        migrations.AddField(model_name="membership", name="due", field=models.DateField(null=True)),
        migrations.AddField(model_name="membership", name="expected_hours", field=models.FloatField(null=True)),
        migrations.AddField(
            model_name="membership",
            name="full_name",
            field=models.CharField(blank=True, db_default="", default="", max_length=150),
        ),
        migrations.AddField(model_name="membership", name="invited", field=models.DateTimeField(null=True)),
        migrations.AddField(
            model_name="membership", name="message", field=models.TextField(blank=True, db_default="", default="")
        ),
        migrations.AddField(
            model_name="membership", name="purpose", field=models.TextField(blank=True, db_default="", default="")
        ),
        migrations.AddField(model_name="membership", name="reminded", field=models.DateTimeField(null=True)),
        migrations.AddField(model_name="study", name="next_reminders", field=models.DateTimeField(null=True)),
        migrations.CreateModel(
            name="SecondLook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.PositiveSmallIntegerField()),
                ("verdict", models.PositiveSmallIntegerField()),
                (
                    "who_was_right",
                    models.CharField(
                        choices=[
                            ("physician", "The physician was right"),
                            ("grader", "The grader was right"),
                            ("either", "Either answer can be defended"),
                        ],
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("updated", models.DateTimeField(auto_now=True)),
                (
                    "assignment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="second_looks",
                        to="reviews.assignment",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="second_looks", to="reviews.item"
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("assignment", "item"), name="one_second_look")]},
        ),
    ]
