"""One search over everything in a project that has a name or a text."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import islice
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import F, Max, Min, Q, QuerySet
from django.db.models.functions import Collate

from grading.analysis import loading
from grading.rendering import links
from grading.rendering.links import Url
from reviews.core import bulk, tags
from reviews.core.display import counted, cut_to, opening
from reviews.core.records import all_said
from reviews.curation.search import MAX_WORDS
from reviews.datasets import hidden_lines
from reviews.models import Criterion, Membership, Project, Response, RubricItem
from reviews.people import access
from reviews.people.access import Right

BEFORE, AFTER = 70, 170
# Texts have no index. The database reads about this many responses within a second.
QUICKLY_READ = 25_000


class Hit(NamedTuple):
    title: str
    url: Url
    # Around the first of the words.
    passage: str = ""
    about: str = ""


def words_of(query: str) -> list[str]:
    """What stands in double quotes is one word."""
    found = (quoted.strip() or plain for quoted, plain in re.findall(r'["“]([^"“”]*)["”]|(\S+)', query))
    return list(filter(None, found))[:MAX_WORDS]


def holding_all(field: str, words: Iterable[str]) -> Q:
    return Q(*(_holding(field, word) for word in words))


def _holding(field: str, word: str) -> Q:
    """SQLite folds the case of ASCII alone, so another word is looked for in each of its usual spellings."""
    spellings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.capitalize()}
    return reduce(operator.or_, (Q(**{f"{field}__icontains": spelling}) for spelling in sorted(spellings)))


def _passage(text: str, words: list[str]) -> str:
    found = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = max(found.start() - BEFORE, 0) if found else 0
    return ("…" if start else "") + cut_to(" ".join(text[start : start + 2 * AFTER].split()), BEFORE + AFTER)


def _has_all(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return all(word.casefold() in folded for word in words)


def _in_turn(rows: QuerySet[Any], size: int) -> Iterator[Any]:
    """In batches, so that the database stops reading once enough are found."""
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:size]):
        yield from batch
        if len(batch) < size:
            return
        last = batch[-1].pk


def _conversations(member: Membership, words: list[str], size: int) -> Iterator[Hit]:
    """The database searches their JSON, whose keys and images are no part of what was said."""
    in_json = holding_all("written", [(bulk.as_json(word) or "")[1:-1] for word in words])
    stored = access.conversations(member).alias(written=loading.json_as_text("messages"))
    for one in _in_turn(stored.filter(in_json | holding_all("prompt_id", words)), size):
        said = all_said(one.messages)
        if _has_all(said, words) or _has_all(one.prompt_id, words):
            url, theme = links.to(member.project, "conversation", one.pk), tags.shown_as(tags.first(one.tags, "theme"))
            title = opening(one)
            yield Hit(title, url, "" if _has_all(title, words) else _passage(said, words), theme)


def newest_runs(project: Project) -> list[int]:
    """The ids of as many as can be searched at once, and of at least one."""
    ids = sorted(bulk.ids_of(project.runs.listed()), reverse=True)
    in_order = Response.objects.filter(run__in=ids).order_by("-run").values_list("run", flat=True)
    too_many = in_order[QUICKLY_READ:].first()
    return ids if too_many is None else ids[: max(ids.index(too_many), 1)]


def _responses(member: Membership, words: list[str], size: int, *, in_all_runs: bool = False) -> Iterator[Hit]:
    """One whose whole ID is given is found in any run."""
    listed = bulk.ids_of(member.project.runs.listed())
    searched = listed if in_all_runs else set(newest_runs(member.project))
    named = bulk.ids_of(Response.objects.filter(run__in=listed - searched, completion_id=" ".join(words)))
    # PostgreSQL folds case several times as fast if it need only know ASCII.
    is_ascii_enough = connection.vendor == "postgresql" and all(map(str.isascii, words))
    texts = Response.objects.alias(said=Collate("text", "C") if is_ascii_enough else F("text"))
    has_words = holding_all("said", words) | holding_all("completion_id", words)
    found = texts.filter((Q(run__in=searched) & has_words) | Q(pk__in=named))
    # Or PostgreSQL would come to the newest runs by way of all the others.
    firsts = Response.objects.filter(run__in=searched).values_list("run").annotate(Min("pk"))
    found = found.filter(pk__gte=min([*named, *dict(firsts).values()], default=0))
    for one in _in_turn(found.prefetch_related("run", "conversation"), size):
        url = links.to(member.project, "response", one.pk)
        yield Hit(opening(one.conversation), url, _passage(one.text or "", words), f"Response of {one.run}")


def _criteria_of(project: Project) -> QuerySet[Criterion]:
    """To be read in the order of their ids. By the project's index, SQLite would read every text to give the first."""
    if connection.vendor != "sqlite":
        return project.criteria.all()
    ends = project.criteria.aggregate(first=Min("pk", default=0), last=Max("pk", default=0))
    between = Criterion.objects.filter(pk__range=(ends["first"], ends["last"]))
    return between.alias(owner=F("project") + 0).filter(owner=project.pk)


def _criteria(member: Membership, words: list[str], size: int) -> Iterator[Hit]:
    criteria = _criteria_of(member.project).exclude(pk__in=hidden_lines.criteria())
    for one in _in_turn(criteria.filter(holding_all("text", words)), size):
        uses = RubricItem.objects.filter(criterion=one).exclude(rubric=None).order_by("rubric__conversation")
        homes = list(uses.values_list("rubric__conversation", flat=True).distinct())
        if homes:
            url = links.to(member.project, "conversation", homes[0])
            about = f"Used in {counted(len(homes), 'conversation')}"
        elif line := one.rubric_items.exclude(dataset=None).select_related("dataset").last():
            url, about = (
                links.to(member.project, "checklist", dataset=line.dataset),
                f"On the checklist of {line.dataset}",
            )
        else:
            url = links.to(
                member.project, "agreement-items", criterion_id=one.pk, criteria="scales" if one.scale else "all"
            )
            about = "In no rubric"
        yield Hit(_passage(one.text, words), url, about=about)


def _named(relation: str, page: str, **narrowing: object) -> Callable[[Membership, list[str], int], Iterator[Hit]]:
    def find(member: Membership, words: list[str], size: int) -> Iterator[Hit]:
        rows = getattr(member.project, relation).listed().filter(holding_all("name", words), **narrowing)
        for one in _in_turn(rows, size):
            yield Hit(str(one), links.to(member.project, page, one.pk))

    return find


def _people(member: Membership, words: list[str], size: int) -> Iterator[Hit]:
    """Under the names that this member may know them by, so that a search cannot tell who a pseudonym is."""
    project, is_admin = member.project, access.allows(member, Right.ADMINISTER)
    known, pseudonyms = access.physician_names(member, project), access.physician_names(None, project)
    members = {one.rater_id: one for one in project.members.all()}
    for rater, name in known.items():
        person = members.get(rater)
        if not _has_all(f"{name} {pseudonyms[rater]}", words):
            continue
        if is_admin and person and person.is_active:
            yield Hit(name, links.to(project, "member", person.pk), about=person.get_role_display())
        elif is_admin or person is None or person.grades:
            yield Hit(name, links.to(project, "agreement-items", physician=rater, criteria="all"), about="Their labels")


def _themes(member: Membership, words: list[str], size: int) -> Iterator[Hit]:
    for theme in loading.project_facets(member.project).themes:
        if _has_all(tags.shown_as(theme), words):
            yield Hit(tags.shown_as(theme), links.to(member.project, "rubrics", theme=theme), about="Its conversations")


class Group(NamedTuple):
    title: str
    find: Callable[[Membership, list[str], int], Iterator[Hit]]
    right: Right = Right.RESEARCH


GROUPS = {
    "runs": Group("Runs", _named("runs", "run", dataset__isnull=False)),
    "studies": Group("Studies", _named("studies", "study")),
    "graders": Group("Graders", _named("raters", "grader", kind="grader", repeat_of=None)),
    "datasets": Group("Datasets", _named("datasets", "dataset")),
    "reports": Group("Saved reports", _named("frozen_reports", "frozen-report")),
    "trials": Group("Trials", _named("trials", "trial"), Right.INVESTIGATE),
    "people": Group("People", _people),
    "themes": Group("Themes", _themes),
    "conversations": Group("Conversations", _conversations),
    "criteria": Group("Criteria", _criteria),
    "responses": Group("Responses", _responses),
}


def groups_for(member: Membership) -> dict[str, Group]:
    return {key: group for key, group in GROUPS.items() if access.allows(member, group.right)}


class Found(NamedTuple):
    key: str
    title: str
    hits: list[Hit]
    has_more: bool


def find(member: Membership, query: str, kind: str, *, start: int, size: int, in_all_runs: bool) -> list[Found]:
    """So many hits of that kind, or of each. Every word must occur."""
    words, found = words_of(query), []
    groups = groups_for(member)
    if in_all_runs:
        groups["responses"] = groups["responses"]._replace(find=partial(_responses, in_all_runs=True))
    for key, group in groups.items():
        if words and kind in ("", key):
            hits = list(islice(group.find(member, words, start + size + 1), start, start + size + 1))
            found += [Found(key, group.title, hits[:size], len(hits) > size)] if hits else []
    return found
