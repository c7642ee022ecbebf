"""The themes, axes, languages and subgroups that occur in a project, for its drop-downs."""

from typing import NamedTuple

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from reviews.core import tags
from reviews.core.errors import UserError
from reviews.models import Project, Rubric

MAX_LISTED = 30


class Facets(NamedTuple):
    themes: list[str]
    axes: list[str]
    languages: list[str]


def of(project: Project) -> Facets:
    rows = project.conversations.values_list(Cast("tags", TextField()), "language").distinct()
    axes = Rubric.objects.filter(conversation__project=project).values_list("axes", flat=True).distinct()
    return Facets(
        themes=sorted({tags.first(orjson.loads(listed), "theme") for listed, _ in rows} - {""}),
        axes=sorted({axis for listed in axes for axis in listed.split("\n")} - {""}),
        languages=sorted({language for _, language in rows if language}),
    )


def tags_of(project: Project) -> list[str]:
    """Its conversations' subgroups, as `origin:Patient`."""
    lists = project.conversations.values_list(Cast("tags", TextField()), flat=True).distinct()
    return sorted({tag for listed in lists for tag in orjson.loads(listed) if ":" in tag})


def known_tag(project: Project, typed: str | None, *, or_else: str = "") -> str:
    """The project's spelling of a subgroup, or nothing if none was typed."""
    if not typed:
        return ""
    known = tags_of(project)
    alike = [tag for tag in known if _loosely(tag) == _loosely(typed)]
    if typed in known or len(alike) == 1:
        return typed if typed in known else alike[0]
    if or_else:
        return or_else
    key = f"{tags.subgroup_key(typed.partition(':')[0])}:"
    choices = ", ".join(([tag for tag in known if tag.startswith(key)] or known)[:MAX_LISTED]) or "none"
    raise UserError(f"No conversation is in the subgroup “{typed}”. The project has: {choices}.", about="tag")


def _loosely(tag: str) -> tuple[str, str]:
    key, _, value = tag.partition(":")
    return tags.subgroup_key(key), value.strip().casefold()
