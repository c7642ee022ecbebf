import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0008_count_slots")]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="may_hold_patient_data",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="criterion", name="name", field=models.CharField(db_default="", default="", max_length=100)
        ),
        migrations.AddField(model_name="criterion", name="scale", field=models.TextField(db_default="", default="")),
        migrations.AddField(
            model_name="rater", name="country", field=models.CharField(db_default="", default="", max_length=100)
        ),
        migrations.AddField(
            model_name="rater", name="seniority", field=models.CharField(db_default="", default="", max_length=100)
        ),
        migrations.AddField(model_name="rater", name="years", field=models.PositiveSmallIntegerField(null=True)),
        migrations.AddField(
            model_name="rubricitem",
            name="dataset",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="checklist",
                to="reviews.dataset",
            ),
        ),
        migrations.AddField(
            model_name="rubricitem",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="+",
                to="reviews.import",
            ),
        ),
        migrations.AlterField(model_name="judgment", name="outcome", field=models.PositiveSmallIntegerField()),
        migrations.AlterField(
            model_name="rubricitem",
            name="rubric",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="items",
                to="reviews.rubric",
            ),
        ),
        migrations.AddIndex(
            model_name="criterion",
            index=models.Index(
                condition=models.Q(("name__gt", ""), ("scale__gt", ""), _connector="OR"),
                fields=["project"],
                name="named_or_scaled",
            ),
        ),
        migrations.AddIndex(
            model_name="rubricitem",
            index=models.Index(condition=models.Q(("dataset__isnull", False)), fields=["dataset"], name="checklists"),
        ),
        migrations.AddIndex(
            model_name="rubricitem",
            index=models.Index(condition=models.Q(("source__isnull", False)), fields=["source"], name="imported_lines"),
        ),
    ]
