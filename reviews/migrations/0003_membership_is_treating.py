from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0002_uncompressed_search_text")]

    operations = [
        migrations.AddField(model_name="membership", name="is_treating", field=models.BooleanField(default=False))
    ]
