"""Figures are kept until anything that they were computed from changes.

Revisions are read before the figures are computed, so what is stored under them is never older than they are.
"""

import hashlib
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import orjson
from django.core.cache import caches
from django.db import connection
from django.db.models import Model, Sum

from reviews.models import Project, Rater, Run

P = ParamSpec("P")
T = TypeVar("T")
_ABSENT = object()


def cached(revisions: Callable[[Any], object]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Keep a function's results under its name, its arguments, and these `revisions` of its first argument."""

    def decorate(compute: Callable[P, T]) -> Callable[P, T]:
        @wraps(compute)
        def fetch(*args: P.args, **kwargs: P.kwargs) -> T:
            parts = compute, args, kwargs, revisions(args[0])
            options = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
            key = hashlib.sha256(orjson.dumps(parts, _identity, options)).hexdigest()
            found = caches["figures"].get(key, _ABSENT)
            if found is _ABSENT:
                found = compute(*args, **kwargs)
                if not _may_be_rolled_back():
                    caches["figures"].set(key, found)
            return cast(T, found)

        return fetch

    return decorate


def _may_be_rolled_back() -> bool:
    """A revision that this transaction has raised would then come again, for other data."""
    return connection.in_atomic_block


def forget_everything() -> None:
    """Once something has been erased, since a cached report may quote it."""
    caches["figures"].clear()


def of_project(project: Project) -> object:
    """For what only a person's write action changes, and no job's response or verdict, nor a physician's label."""
    # With the revision as it was when the arguments were read, since they may be older than the present one.
    return project.revision, Project.objects.values_list("token", "slug", "revision").get(pk=project.pk)


def of_content(subject: Any) -> object:
    """For a project, or what is in one. Figures that use no labels outlive the physicians' every submission."""
    project: Project = getattr(subject, "project", subject)
    return of_project(project), project.runs.aggregate(n=Sum("revision"))


def of_labels(subject: Any) -> object:
    project: Project = getattr(subject, "project", subject)
    return of_content(project), project.raters.aggregate(n=Sum("revision"))


def of_run(subject: Any) -> object:
    """For what depends only on a run's responses and the verdicts on them, as of when the run was read."""
    run: Run = getattr(subject, "run", subject)
    return run.project.token, run.revision


def _identity(value: Any) -> object:
    if isinstance(value, Rater) and value.is_physicians:
        return of_project(value.project), value.revision, value.has_set_aside
    if isinstance(value, Model):
        return value._meta.label, value.pk
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return (value.__module__, value.__qualname__) if callable(value) else list(value)
