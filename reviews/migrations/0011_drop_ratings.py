from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("reviews", "0010_ratings_as_labels")]
    operations = [migrations.RemoveField(model_name="assignment", name="ratings")]
