"""Figures are kept until anything that they were computed from changes."""

from collections.abc import Callable
from typing import TypeVar, cast

from django.core.cache import cache
from django.db.models import Sum

from reviews.files.records import digest
from reviews.models import Project

T = TypeVar("T")


def cached(project: Project, key: object, compute: Callable[[], T]) -> T:
    """The revisions are read first, so what is stored under them is never older than they are."""
    state = (
        Project.objects.filter(pk=project.pk).values_list("token", "slug", "revision").annotate(Sum("raters__revision"))
    )
    return cast(T, cache.get_or_set(digest([repr(key), *state.get()]), compute))
