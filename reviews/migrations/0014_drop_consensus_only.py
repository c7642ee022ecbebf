from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("reviews", "0013_name_criteria")]

    operations = [migrations.RemoveField(model_name="study", name="consensus_only")]
