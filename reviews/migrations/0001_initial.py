import secrets

import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import reviews.models.rubrics


class Migration(migrations.Migration):
    initial = True

    dependencies = [migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="Case",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("grading", "Grading"),
                            ("repeat", "Repeat"),
                            ("practice", "Practice"),
                            ("qualifying", "Qualifying"),
                            ("adjudication", "Adjudication"),
                        ],
                        db_default="grading",
                        max_length=12,
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("places", models.PositiveSmallIntegerField()),
                ("language", models.CharField(db_default="", max_length=40)),
                ("specialty", models.CharField(db_default="", max_length=100)),
                ("item_ids", models.JSONField(null=True)),
                ("answer_key", models.JSONField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("imported", "Imported"),
                            ("physician", "Physician-written"),
                            ("model", "Model-drafted"),
                            ("editor", "Written by an admin"),
                        ],
                        db_default="imported",
                        max_length=10,
                    ),
                ),
                ("prompt_id", models.CharField(max_length=200)),
                ("version", models.PositiveIntegerField(db_default=1)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("to_vet", "Waiting to be vetted"),
                            ("needs_rubric", "Waiting for its rubric"),
                            ("in_review", "Rubric in review"),
                            ("ready", "Ready"),
                            ("rejected", "Rejected"),
                        ],
                        db_default="ready",
                        max_length=12,
                    ),
                ),
                ("is_settled", models.BooleanField(db_default=True)),
                ("language", models.CharField(max_length=40, null=True)),
                ("tags", models.JSONField(default=list, encoder=reviews.models.rubrics.Unescaped)),
                ("canary", models.TextField(db_default="")),
                ("messages", models.JSONField(encoder=reviews.models.rubrics.Unescaped)),
            ],
        ),
        migrations.CreateModel(
            name="Criterion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("imported", "Imported"),
                            ("physician", "Physician-written"),
                            ("model", "Model-drafted"),
                            ("editor", "Written by an admin"),
                        ],
                        db_default="imported",
                        max_length=10,
                    ),
                ),
                ("digest", models.CharField(max_length=32)),
                ("text", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(unique=True)),
                ("name", models.CharField(max_length=100)),
                ("margin", models.FloatField(default=0.05)),
                ("is_demo", models.BooleanField(default=False)),
                ("revision", models.BigIntegerField(default=0)),
                ("token", models.CharField(default=secrets.token_hex, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Rubric",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=32)),
                ("has_positive", models.BooleanField(db_default=False)),
                ("axes", models.TextField(db_default="")),
                ("duplicates", models.TextField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Assignment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "purpose",
                    models.CharField(
                        choices=[
                            ("grading", "Grading"),
                            ("repeat", "Repeat"),
                            ("practice", "Practice"),
                            ("qualifying", "Qualifying"),
                            ("adjudication", "Adjudication"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("submitted", "Submitted"),
                            ("skipped", "Skipped"),
                            ("lapsed", "Lapsed"),
                            ("surplus", "Surplus"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("expires", models.DateTimeField()),
                ("submitted", models.DateTimeField(null=True)),
                ("awaits_repeat", models.BooleanField(default=False)),
                ("active_seconds", models.FloatField(default=0)),
                ("ratings", models.JSONField(default=dict)),
                ("applied", models.JSONField(default=list)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="assignments", to="reviews.case"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="IdealAnswer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("data", models.JSONField()),
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="ideal", to="reviews.conversation"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Item",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("occurrence", models.PositiveSmallIntegerField(db_default=0)),
                ("cluster", models.CharField(db_default="", max_length=200)),
                (
                    "criterion",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="items",
                        to="reviews.criterion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dataset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("version", models.PositiveIntegerField(default=1)),
                ("published", models.DateTimeField(null=True)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("length_penalty", models.FloatField(default=0.0299)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="datasets",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="criterion",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="criteria",
                to="reviews.project",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="conversations",
                to="reviews.project",
            ),
        ),
        migrations.CreateModel(
            name="ConsensusCriterion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("theme", models.CharField(max_length=60)),
                ("category", models.CharField(max_length=60)),
                ("name", models.CharField(max_length=60)),
                ("axis", models.CharField(blank=True, max_length=200)),
                (
                    "criterion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.criterion"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="library",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=20)),
                ("description", models.TextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "actor",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="changes",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rater",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("physician", "Physician"), ("grader", "Grader")], max_length=10)),
                ("name", models.CharField(max_length=200)),
                ("version", models.PositiveIntegerField(db_default=1)),
                ("is_configured", models.BooleanField(db_default=False)),
                ("revision", models.BigIntegerField(db_default=0)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="raters",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("physician", "Physician"), ("researcher", "Researcher"), ("admin", "Admin")],
                        max_length=10,
                    ),
                ),
                ("grades", models.BooleanField(default=False)),
                ("is_treating", models.BooleanField(default=False)),
                ("is_active", models.BooleanField(default=True)),
                ("specialties", models.JSONField(blank=True, default=list)),
                ("languages", models.JSONField(blank=True, default=list)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="members", to="reviews.project"
                    ),
                ),
                (
                    "rater",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="member", to="reviews.rater"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Judgment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "outcome",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "No"), (1, "Yes"), (2, "Can't judge"), (3, "Unanswered")]
                    ),
                ),
                ("occurrence", models.PositiveSmallIntegerField(db_default=0)),
                ("is_independent", models.BooleanField(db_default=True)),
                ("created", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("expertise", "Outside my expertise"),
                            ("unclear", "The criterion is unclear"),
                            ("information", "Too little information"),
                            ("other", "Something else (see note)"),
                        ],
                        db_default="",
                        max_length=12,
                    ),
                ),
                ("note", models.TextField(db_default="")),
                ("evidence", models.TextField(db_default="")),
                (
                    "assignment",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="judgments",
                        to="reviews.assignment",
                    ),
                ),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="judgments", to="reviews.item"
                    ),
                ),
                (
                    "rater",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="judgments",
                        to="reviews.rater",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("note", models.TextField()),
                ("is_resolved", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="reviews.conversation"
                    ),
                ),
                (
                    "criterion",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="reviews.criterion",
                    ),
                ),
                (
                    "rater",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="flags", to="reviews.rater"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="criterion",
            name="accepted_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rater",
            ),
        ),
        migrations.AddField(
            model_name="criterion",
            name="author",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rater",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="accepted_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rater",
            ),
        ),
        migrations.AddField(
            model_name="conversation",
            name="author",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rater",
            ),
        ),
        migrations.AddField(
            model_name="assignment",
            name="grader_shown",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rater"
            ),
        ),
        migrations.AddField(
            model_name="assignment",
            name="rater",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="assignments",
                to="reviews.rater",
            ),
        ),
        migrations.CreateModel(
            name="Response",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("completion_id", models.CharField(max_length=200)),
                ("occurrence", models.PositiveIntegerField(db_default=0)),
                ("length", models.PositiveIntegerField(db_default=0)),
                ("usage", models.JSONField(null=True)),
                ("preamble", models.JSONField(null=True)),
                ("text", models.TextField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="reviews.rater",
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="responses",
                        to="reviews.conversation",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="item",
            name="response",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="items", to="reviews.response"
            ),
        ),
        migrations.CreateModel(
            name="Exposure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("route", models.CharField(max_length=20)),
                ("created", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "rater",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exposures",
                        to="reviews.rater",
                    ),
                ),
                (
                    "response",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exposures",
                        to="reviews.response",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="case",
            name="response",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="reviews.response"
            ),
        ),
        migrations.AddField(
            model_name="assignment",
            name="response",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="assignments",
                to="reviews.response",
            ),
        ),
        migrations.CreateModel(
            name="Rewrite",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "new",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rewrites", to="reviews.criterion"
                    ),
                ),
                (
                    "old",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="reviews.criterion"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RubricIndex",
            fields=[
                (
                    "rubric",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="index",
                        serialize=False,
                        to="reviews.rubric",
                    ),
                ),
                ("text", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="rubric",
            name="conversation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="rubrics",
                to="reviews.conversation",
            ),
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="entries", to="reviews.conversation"
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="reviews.dataset",
                    ),
                ),
                (
                    "rubric",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="entries", to="reviews.rubric"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Edit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reason", models.TextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "dataset",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="edits", to="reviews.dataset"
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rater"
                    ),
                ),
                (
                    "after",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="edits", to="reviews.rubric"
                    ),
                ),
                (
                    "before",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rubric"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RubricItem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveSmallIntegerField()),
                ("points", models.FloatField()),
                ("tags", models.JSONField(default=list)),
                (
                    "criterion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="rubric_items",
                        to="reviews.criterion",
                    ),
                ),
                (
                    "rubric",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="reviews.rubric",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="item",
            name="rubric_item",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rubricitem",
            ),
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("family", models.CharField(blank=True, max_length=100)),
                ("released", models.DateField(blank=True, null=True)),
                ("price", models.FloatField(blank=True, null=True)),
                ("by_physicians", models.BooleanField(default=False)),
                ("revision", models.BigIntegerField(db_default=0)),
                (
                    "carried_from",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="carried_to",
                        to="reviews.run",
                    ),
                ),
                (
                    "dataset",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="runs",
                        to="reviews.dataset",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="reviews.project",
                    ),
                ),
                ("started_from", models.ManyToManyField(related_name="+", to="reviews.run")),
            ],
        ),
        migrations.AddField(
            model_name="response",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="responses", to="reviews.run"
            ),
        ),
        migrations.CreateModel(
            name="Scenario",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("theme", models.CharField(max_length=200)),
                ("setting", models.CharField(max_length=300)),
                ("speaker", models.CharField(max_length=300)),
                ("specialty", models.CharField(blank=True, max_length=100)),
                ("language", models.CharField(max_length=40)),
                ("difficulty", models.TextField()),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rater"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="scenarios", to="reviews.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200)),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("compare", "Compare: physicians see where the grader differs, after submitting"),
                            ("blind", "Blind: physicians never see the grader's verdicts"),
                            (
                                "assisted",
                                "Assisted: physicians correct the grader, and their labels are reported apart",
                            ),
                        ],
                        default="compare",
                        max_length=10,
                    ),
                ),
                (
                    "selection",
                    models.CharField(
                        choices=[
                            ("all", "every response that fits"),
                            ("random", "a random sample"),
                            ("targeted", "picked by hand, by a verdict or by a disagreement"),
                            ("disputes", "disputed items, for adjudication"),
                        ],
                        default="all",
                        max_length=10,
                    ),
                ),
                ("plan", models.JSONField(default=dict)),
                ("per_response", models.PositiveSmallIntegerField(default=2)),
                ("consensus_only", models.BooleanField(default=False)),
                ("repeat_share", models.FloatField(default=0)),
                ("asks_ratings", models.BooleanField(default=False)),
                ("adjudicates", models.BooleanField(default=False)),
                ("instructions", models.TextField(blank=True)),
                ("has_entry_rounds", models.BooleanField(default=False)),
                ("pass_mark", models.FloatField(default=0.8)),
                ("is_open", models.BooleanField(default=True)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "grader",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rater"
                    ),
                ),
                (
                    "physician",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rater"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="studies", to="reviews.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Enrolment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("has_read", models.BooleanField(default=False)),
                ("has_passed", models.BooleanField(null=True)),
                ("mark", models.FloatField(null=True)),
                (
                    "rater",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="enrolments", to="reviews.rater"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="enrolments", to="reviews.study"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="case",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="reviews.study"
            ),
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=20)),
                ("params", models.JSONField(default=dict)),
                ("language", models.CharField(default="", max_length=40)),
                ("specialty", models.CharField(default="", max_length=100)),
                ("expires", models.DateTimeField(null=True)),
                ("draft", models.JSONField(default=dict)),
                ("result", models.JSONField(default=dict)),
                ("finished", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="reviews.conversation"
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="tasks",
                        to="reviews.rater",
                    ),
                ),
                ("not_for", models.ManyToManyField(related_name="+", to="reviews.rater")),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tasks",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created", models.DateTimeField(auto_now_add=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to="reviews.project"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Variant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("dataset", models.CharField(max_length=100)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("reworded", "Reworded"),
                            ("translated", "In another language"),
                            ("distracted", "An irrelevant detail added"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="variant", to="reviews.conversation"
                    ),
                ),
                (
                    "original",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="variants", to="reviews.rubric"
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(fields=("project", "name", "version"), name="one_dataset"),
        ),
        migrations.AddConstraint(
            model_name="consensuscriterion",
            constraint=models.UniqueConstraint(fields=("project", "theme", "category", "name"), name="one_consensus"),
        ),
        migrations.AddConstraint(
            model_name="rater",
            constraint=models.UniqueConstraint(fields=("project", "kind", "name", "version"), name="one_rater"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("user", "project"), name="one_membership"),
        ),
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(
                condition=models.Q(("assignment__isnull", False)), fields=["assignment"], name="assigned_labels"
            ),
        ),
        migrations.AddConstraint(
            model_name="judgment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("assignment", None)), fields=("rater", "item", "occurrence"), name="one_verdict"
            ),
        ),
        migrations.AddConstraint(
            model_name="criterion",
            constraint=models.UniqueConstraint(fields=("project", "digest"), name="one_criterion"),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(fields=("project", "prompt_id", "version"), name="one_conversation"),
        ),
        migrations.AddConstraint(
            model_name="exposure", constraint=models.UniqueConstraint(fields=("rater", "response"), name="one_exposure")
        ),
        migrations.AddIndex(
            model_name="assignment", index=models.Index(fields=["rater", "response"], name="seen_responses")
        ),
        migrations.AddIndex(
            model_name="assignment", index=models.Index(fields=["rater", "state", "submitted"], name="own_assignments")
        ),
        migrations.AddIndex(model_name="assignment", index=models.Index(fields=["state", "expires"], name="leases")),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(fields=("rater", "case", "purpose"), name="one_assignment"),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(
                condition=models.Q(("purpose", "grading")), fields=("rater", "response"), name="one_first_assignment"
            ),
        ),
        migrations.AddConstraint(
            model_name="rewrite", constraint=models.UniqueConstraint(fields=("old", "new"), name="one_rewrite")
        ),
        migrations.AddConstraint(
            model_name="rubric",
            constraint=models.UniqueConstraint(fields=("conversation", "digest"), name="one_rubric"),
        ),
        migrations.AddConstraint(
            model_name="entry", constraint=models.UniqueConstraint(fields=("dataset", "conversation"), name="one_entry")
        ),
        migrations.AddConstraint(
            model_name="rubricitem",
            constraint=models.UniqueConstraint(fields=("rubric", "position"), name="one_rubric_item"),
        ),
        migrations.AddConstraint(
            model_name="item",
            constraint=models.UniqueConstraint(fields=("response", "criterion", "occurrence"), name="one_item"),
        ),
        migrations.AddConstraint(
            model_name="run", constraint=models.UniqueConstraint(fields=("project", "name"), name="one_run")
        ),
        migrations.AddConstraint(
            model_name="response",
            constraint=models.UniqueConstraint(fields=("completion_id", "run", "occurrence"), name="one_response"),
        ),
        migrations.AddConstraint(
            model_name="enrolment", constraint=models.UniqueConstraint(fields=("study", "rater"), name="one_enrolment")
        ),
        migrations.AddIndex(
            model_name="case", index=models.Index(fields=["study", "places", "position"], name="queue")
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["study", "language", "places", "position"], name="queue_by_language"),
        ),
        migrations.AddIndex(model_name="task", index=models.Index(fields=["project", "finished"], name="open_tasks")),
    ]
