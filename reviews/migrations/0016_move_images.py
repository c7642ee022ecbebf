import hashlib
from collections.abc import Iterator
from typing import Any

from django.db import migrations
from django.db.models import TextField
from django.db.models.functions import Cast


def _with_images(rows: Any, column: str) -> Iterator[Any]:
    """One at a time, since each may be many megabytes."""
    found = rows.alias(written=Cast(column, TextField())).filter(written__contains='"data:image/')
    for pk in list(found.values_list("pk", flat=True)):
        yield rows.get(pk=pk)


def move_images(apps: Any, _: Any) -> None:
    images = apps.get_model("reviews", "Image").objects

    def take_out(messages: list[Any] | None, conversation_id: int) -> None:
        for message in messages or ():
            for place, data_url in enumerate(message.get("images", ())):
                reference = f"sha256:{hashlib.sha256(data_url.encode()).hexdigest()}"
                if not images.filter(conversation=conversation_id, reference=reference).exists():
                    images.create(conversation_id=conversation_id, reference=reference, data_url=data_url)
                message["images"][place] = reference

    for row in _with_images(apps.get_model("reviews", "Conversation").objects.all(), "messages"):
        take_out(row.messages, row.pk)
        row.save(update_fields=["messages"])
    for row in _with_images(apps.get_model("reviews", "Response").objects.all(), "preamble"):
        take_out(row.preamble, row.conversation_id)
        row.save(update_fields=["preamble"])
    for row in _with_images(apps.get_model("reviews", "Overwritten").objects.exclude(conversation=None), "before"):
        take_out(row.before.get("messages"), row.conversation_id)
        take_out(row.before.get("preamble"), row.conversation_id)
        row.save(update_fields=["before"])


class Migration(migrations.Migration):
    dependencies = [("reviews", "0016_images")]

    operations = [migrations.RunPython(move_images)]
