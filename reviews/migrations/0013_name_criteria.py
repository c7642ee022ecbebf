from typing import Any

from django.db import migrations


def name_criteria(apps: Any, _: Any) -> None:
    for study in apps.get_model("reviews", "Study").objects.exclude(selection="disputes"):
        study.criteria = study.plan["criteria"] = "consensus" if study.consensus_only else "all"
        study.plan.pop("consensus_only", None)
        study.plan["search"] = ""
        study.save()


class Migration(migrations.Migration):
    dependencies = [("reviews", "0012_questions")]

    operations = [migrations.RunPython(name_criteria)]
