from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0015_tuning")]

    operations = [
        migrations.CreateModel(
            name="Image",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "conversation",
                    models.ForeignKey(on_delete=models.CASCADE, related_name="images", to="reviews.conversation"),
                ),
                ("reference", models.CharField(max_length=71)),
                ("data_url", models.TextField()),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("reference", "conversation"), name="one_image")]},
        )
    ]
