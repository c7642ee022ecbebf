from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("trials", "0004_undoing")]

    operations = [
        migrations.AddField(model_name="fact", name="is_current", field=models.BooleanField(db_default=False))
    ]
