import secrets

import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("grading", "0001_initial"),
        ("reviews", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Encounter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=32)),
                ("patient", models.CharField(blank=True, max_length=32)),
                ("time", models.FloatField(null=True)),
                ("clinician_decision", models.CharField(blank=True, max_length=200)),
                ("covariates", models.JSONField(default=dict)),
                ("outcomes", models.JSONField(default=dict)),
                ("corrected", models.JSONField(default=list)),
                ("statements", models.JSONField(default=dict)),
                ("updated", models.FloatField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("parked", "Parked"),
                            ("answered", "Answered"),
                            ("failed", "Failed"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("model_decision", models.CharField(blank=True, max_length=200)),
                ("explanation", models.TextField(db_default="")),
                ("reason", models.CharField(db_default="", max_length=100)),
                ("seconds", models.FloatField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Adjudication",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("appropriate", models.JSONField(null=True)),
                ("reason", models.TextField(blank=True)),
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="adjudication", to="reviews.task"
                    ),
                ),
                (
                    "encounter",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="adjudication", to="trials.encounter"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Trial",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("is_retrospective", models.BooleanField(default=False)),
                ("salt", models.CharField(default=secrets.token_hex, max_length=64)),
                ("token_digest", models.CharField(blank=True, max_length=64)),
                ("revision", models.BigIntegerField(default=0)),
                (
                    "job",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="grading.job"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="trials",
                        to="reviews.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Protocol",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField()),
                ("text", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("locked", models.DateTimeField(null=True)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("encounters_when_locked", models.PositiveIntegerField(default=0)),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="protocols",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Patient",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=32)),
                ("birth_year", models.PositiveSmallIntegerField(null=True)),
                ("sex", models.CharField(blank=True, max_length=20)),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="patients",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Fact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("subject", models.CharField(max_length=32)),
                ("digest", models.CharField(max_length=32)),
                ("known", models.FloatField()),
                ("title", models.TextField()),
                ("text", models.TextField()),
                ("image", models.TextField()),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="facts",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Erased",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=32)),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="erased",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="encounter",
            name="trial",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="encounters",
                to="trials.trial",
            ),
        ),
        migrations.CreateModel(
            name="Access",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("action", models.CharField(max_length=300)),
                ("created", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="accesses", to="trials.trial"
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="trial", constraint=models.UniqueConstraint(fields=("project", "name"), name="one_trial")
        ),
        migrations.AddConstraint(
            model_name="protocol", constraint=models.UniqueConstraint(fields=("trial", "version"), name="one_protocol")
        ),
        migrations.AddConstraint(
            model_name="patient", constraint=models.UniqueConstraint(fields=("trial", "key"), name="one_patient")
        ),
        migrations.AddConstraint(
            model_name="fact",
            constraint=models.UniqueConstraint(fields=("trial", "subject", "digest"), name="one_fact"),
        ),
        migrations.AddConstraint(
            model_name="erased", constraint=models.UniqueConstraint(fields=("trial", "key"), name="one_erasure")
        ),
        migrations.AddIndex(
            model_name="encounter", index=models.Index(fields=["trial", "patient"], name="encounters_of_patient")
        ),
        migrations.AddIndex(
            model_name="encounter", index=models.Index(fields=["trial", "state", "updated"], name="encounters_due")
        ),
        migrations.AddConstraint(
            model_name="encounter", constraint=models.UniqueConstraint(fields=("trial", "key"), name="one_encounter")
        ),
    ]
