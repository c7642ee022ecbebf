import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("grading", "0007_named_reports"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.AddField(
            model_name="failure",
            name="draft",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="failure", to="grading.draft"
            ),
        ),
        migrations.AddField(
            model_name="frozenreport", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="job", name="is_left", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="job", name="is_retried", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AlterField(
            model_name="frozenreport",
            name="author",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
            ),
        ),
    ]
