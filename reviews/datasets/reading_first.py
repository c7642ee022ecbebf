"""A write action that has much to read does that before its transaction, since saves wait for the transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import transaction
from django.db.models import F

from reviews.core import bulk
from reviews.models import Project

T = TypeVar("T")
TRIES = 3


@contextmanager
def after_reading(project: Project, read: Callable[[], T]) -> Iterator[T]:
    """The action's transaction, with the project's revision bumped, and what `read` gave. `read` writes nothing.

    It is read again if another write action came between, and in the end inside the transaction. Physicians and jobs
    write without the project's row, so an action that their work could make wrong must check that itself.
    """
    row = Project.objects.filter(pk=project.pk)
    for _ in range(TRIES):
        with bulk.snapshot():
            revision = project.stored_revision()
            found = read()
        with transaction.atomic():
            if row.filter(revision=revision).update(revision=F("revision") + 1):
                yield found
                return
    with transaction.atomic():
        project.bump_revision()
        yield read()
