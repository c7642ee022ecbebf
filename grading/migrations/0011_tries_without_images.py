import hashlib
import re
from typing import Any

from django.db import migrations

IMAGE = re.compile(r'(?<=")data:image/\w+;base64,[A-Za-z0-9+/=]+(?=")')


def _reference(found: re.Match[str]) -> str:
    return f"sha256:{hashlib.sha256(found[0].encode()).hexdigest()}"


def shorten_requests(apps: Any, _: Any) -> None:
    """A grader's try keeps the requests that it sent, which now name their images."""
    tries = apps.get_model("grading", "Job").objects.exclude(exchanges=[])
    for pk in list(tries.values_list("pk", flat=True)):
        job = tries.get(pk=pk)
        for exchange in job.exchanges:
            exchange["request"] = IMAGE.sub(_reference, exchange["request"])
        job.save(update_fields=["exchanges"])


class Migration(migrations.Migration):
    dependencies = [("grading", "0010_servers_cache")]

    operations = [migrations.RunPython(shorten_requests)]
