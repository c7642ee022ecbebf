from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("trials", "0003_mend_stored")]

    operations = [
        migrations.AddField(
            model_name="trial", name="is_archived", field=models.BooleanField(db_default=False, default=False)
        ),
        migrations.AddField(
            model_name="trial", name="is_copy", field=models.BooleanField(db_default=False, default=False)
        ),
    ]
