import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0006_drop_old_fields"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("salt", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=32)),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(default="a file on another site")),
                ("summary", models.TextField(default="")),
                ("added", models.JSONField(default=dict)),
                ("repeats", models.JSONField(default=list)),
                ("project_digest", models.CharField(default="", max_length=64)),
                ("last_ids", models.JSONField(default=dict)),
                ("has_moved", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("undone", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Overwritten",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("table", models.CharField(max_length=40)),
                ("row", models.BigIntegerField()),
                ("before", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="SetAside",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reason", models.TextField()),
                ("is_lasting", models.BooleanField(default=False)),
                ("created", models.DateTimeField(auto_now_add=True)),
                ("ended", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reason", models.TextField()),
                ("created", models.DateTimeField(auto_now_add=True)),
            ],
            options={"abstract": False},
        ),
        migrations.AddField(
            model_name="assignment", name="was_skipped", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(model_name="auditevent", name="target_id", field=models.BigIntegerField(null=True)),
        migrations.AddField(
            model_name="auditevent",
            name="target_kind",
            field=models.CharField(db_default="", default="", max_length=30),
        ),
        migrations.AddField(model_name="case", name="is_picked", field=models.BooleanField(db_default=False)),
        migrations.AddField(model_name="case", name="slots", field=models.PositiveSmallIntegerField(db_default=0)),
        migrations.AddField(
            model_name="consensuscriterion",
            name="is_archived",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="curationtask",
            name="skipped_by",
            field=models.ManyToManyField(related_name="+", to="reviews.rater"),
        ),
        migrations.AddField(
            model_name="dataset", name="erased", field=models.PositiveIntegerField(db_default=0, default=0)
        ),
        migrations.AddField(
            model_name="dataset", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="edit",
            name="event",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="edits", to="reviews.auditevent"
            ),
        ),
        migrations.AddField(
            model_name="flag", name="is_about_patient", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="project", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="rater", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="rater",
            name="split_from",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.rater",
            ),
        ),
        migrations.AddField(
            model_name="run", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="run",
            name="split_from",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.run",
            ),
        ),
        migrations.AddField(
            model_name="study", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AlterField(
            model_name="assignment",
            name="response",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="assignments", to="reviews.response"
            ),
        ),
        migrations.AlterField(
            model_name="assignment",
            name="state",
            field=models.CharField(
                choices=[
                    ("open", "Open"),
                    ("submitted", "Submitted"),
                    ("skipped", "Skipped"),
                    ("lapsed", "Lapsed"),
                    ("surplus", "Surplus"),
                    ("set_aside", "Set Aside"),
                ],
                default="open",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="exposure",
            name="response",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="exposures", to="reviews.response"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("author__isnull", False)), fields=["author"], name="conversation_authors"
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("accepted_by__isnull", False)), fields=["accepted_by"], name="conversation_vetters"
            ),
        ),
        migrations.AddIndex(
            model_name="criterion",
            index=models.Index(
                condition=models.Q(("author__isnull", False)), fields=["author"], name="criterion_authors"
            ),
        ),
        migrations.AddIndex(
            model_name="criterion",
            index=models.Index(
                condition=models.Q(("accepted_by__isnull", False)), fields=["accepted_by"], name="criterion_reviewers"
            ),
        ),
        migrations.AddField(
            model_name="erasure",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="erasures", to="reviews.project"
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="actor",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="imports", to="reviews.project"
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="replaces",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="replacements",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="idealanswer",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="item",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="judgment",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="rater",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="response",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddField(
            model_name="variant",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(condition=models.Q(("source__isnull", False)), fields=["source"], name="imported_items"),
        ),
        migrations.AddIndex(
            model_name="item",
            index=models.Index(
                condition=models.Q(("rubric_item__isnull", False)), fields=["rubric_item"], name="items_of_line"
            ),
        ),
        migrations.AddIndex(model_name="item", index=models.Index(fields=["criterion"], name="items_of_criterion")),
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(
                condition=models.Q(("source__isnull", False)), fields=["source"], name="imported_judgments"
            ),
        ),
        migrations.AddIndex(model_name="judgment", index=models.Index(fields=["rater"], name="judgments_of_rater")),
        migrations.AddIndex(
            model_name="response",
            index=models.Index(
                condition=models.Q(("source__isnull", False)), fields=["source"], name="imported_responses"
            ),
        ),
        migrations.AddIndex(
            model_name="response",
            index=models.Index(
                condition=models.Q(("author__isnull", False)), fields=["author"], name="response_authors"
            ),
        ),
        migrations.AddField(
            model_name="overwritten",
            name="conversation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="overwritten",
                to="reviews.conversation",
            ),
        ),
        migrations.AddField(
            model_name="overwritten",
            name="source",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="overwritten", to="reviews.import"
            ),
        ),
        migrations.AddField(
            model_name="setaside",
            name="grader",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="reviews.rater"
            ),
        ),
        migrations.AddField(
            model_name="setaside",
            name="imported",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="set_asides", to="reviews.import"
            ),
        ),
        migrations.AddField(
            model_name="setaside",
            name="physician",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="set_asides", to="reviews.rater"
            ),
        ),
        migrations.AddField(
            model_name="setaside",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="set_asides", to="reviews.project"
            ),
        ),
        migrations.AddField(
            model_name="setaside",
            name="study",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="set_asides", to="reviews.study"
            ),
        ),
        migrations.AddField(
            model_name="rater",
            name="set_aside",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="reviews.setaside",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="set_aside",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="reviews.setaside",
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="conversation",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="withdrawals", to="reviews.conversation"
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="dataset",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="withdrawals", to="reviews.dataset"
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="rubric",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="reviews.rubric"
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="set_aside",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="withdrawals",
                to="reviews.setaside",
            ),
        ),
        migrations.AddField(
            model_name="withdrawal",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
    ]
