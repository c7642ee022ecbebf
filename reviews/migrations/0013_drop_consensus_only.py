from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("reviews", "0012_questions")]

    operations = [migrations.RemoveField(model_name="study", name="consensus_only")]
