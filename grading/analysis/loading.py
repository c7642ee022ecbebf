"""From queries to arrays."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from grading.analysis import caching
from grading.stats.arrays import MISSING, Bools, Ints
from reviews import judgments
from reviews.core import bulk, halves, tags
from reviews.datasets import facets, rubrics
from reviews.models import Dataset, Project, Rater
from reviews.studies import designs

# A kind of tag with more values than this makes no breakdown.
MAX_SUBGROUPS = 100
LABEL_FIELDS = "item", "outcome", "rater"


@dataclass(frozen=True)
class Facet:
    """A text for each row, held as an index into the distinct texts."""

    codes: Ints
    names: list[str]

    @classmethod
    def of(cls, values: Sequence[str]) -> "Facet":
        names = sorted(set(values))
        index = {name: code for code, name in enumerate(names)}
        return cls(np.fromiter(map(index.__getitem__, values), np.int64, len(values)), names)

    def renamed(self, names: Sequence[str]) -> "Facet":
        """With a new text for each distinct one; several may become the same."""
        merged = Facet.of(names)
        return Facet(merged.codes[self.codes], merged.names)

    def followed_by(self, other: "Facet") -> "Facet":
        codes = np.concatenate([self.codes, other.codes + len(self.names)])
        return Facet(codes, []).renamed(self.names + other.names)

    def at(self, rows: Ints | Bools) -> "Facet":
        return Facet(self.codes[rows], self.names)

    def otherwise(self, other: "Facet") -> "Facet":
        """Where this has no text, the other's."""
        codes = np.where(self.equals(""), other.codes + len(self.names), self.codes)
        return Facet(codes, []).renamed(self.names + other.names)

    def equals(self, name: str) -> Bools:
        return np.asarray(self.codes == (self.names.index(name) if name in self.names else -1))

    def occurring(self) -> Ints:
        """The distinct codes, in order."""
        return np.flatnonzero(np.bincount(self.codes))

    def present(self) -> list[str]:
        """The texts that occur, but for the empty one, with HealthBench's themes in their usual order."""
        found = [self.names[code] for code in self.occurring() if self.names[code]]
        return [theme for theme in tags.THEMES if theme in found] + [n for n in found if n not in tags.THEMES]


@dataclass(frozen=True)
class Conversations:
    """A project's conversations in the order of their `prompt_id`s, so that no draw depends on import order."""

    ids: Ints
    prompt_ids: list[str]
    language: Facet
    # Each distinct list of tags, as JSON.
    tags: Facet
    # The rank of its `prompt_id`, which the versions of an edited conversation share.
    prompt_rank: Ints
    half: Facet

    def rank(self, ids: Ints) -> Ints:
        return np.asarray(self._order[np.searchsorted(self.ids, ids, sorter=self._order)])

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.ids)

    def having(self, tag: str) -> Ints:
        """The ids of those in this subgroup."""
        return self.ids[has_tag(self.tags, tag)]

    def tagged(self, kind: str) -> Facet:
        return first_tag(self.tags, kind)


def json_as_text(field: str) -> Cast:
    """Parsing JSON once for each distinct list is far cheaper than once for each row."""
    return Cast(field, TextField())


def first_tag(lists: Facet, kind: str) -> Facet:
    return lists.renamed([tags.first(orjson.loads(text), kind) for text in lists.names])


def has_tag(lists: Facet, tag: str) -> Bools:
    return np.array([tag in orjson.loads(text) for text in lists.names], bool)[lists.codes]


def subgroups(*lists: Facet) -> dict[str, list[str]]:
    """The tags that occur, by what comes before their colon."""
    found = defaultdict(list)
    occurring = {tag for one in lists for code in one.occurring() for tag in orjson.loads(one.names[code])}
    for tag in sorted(occurring):
        found[tag.partition(":")[0]].append(tag)
    return {key: own for key, own in found.items() if key not in own}


def dividing(kinds: dict[str, list[str]]) -> dict[str, list[str]]:
    """Of `subgroups`, those that make a breakdown."""
    return {key: own for key, own in kinds.items() if 1 < len(own) <= MAX_SUBGROUPS}


def transposed(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    listed = list(rows)
    return [list(map(itemgetter(column), listed)) for column in range(width)]


def integers(values: Iterable[int]) -> Ints:
    return np.fromiter(values, np.int64)


def places(ids: Ints, known: Sequence[int]) -> Ints:
    """Where each id stands among those known, counted from 1. It is 0 for any other."""
    keys = integers([0, *known])
    order = np.argsort(keys)
    found = order[np.searchsorted(keys, ids, sorter=order).clip(max=len(known))]
    return np.where(keys[found] == ids, found, 0)


def integer_columns(queries: Iterable[QuerySet[Any]], *fields: Any) -> Ints:
    """Fields that are never null, of all these queries' rows in no particular order."""
    parts = [bulk.integer_columns(query, *fields) for query in queries]
    return np.hstack([np.empty((len(fields), 0), np.int64), *parts])


def by_id(query: QuerySet[Any], *fields: Any) -> Ints:
    """The rows' ids, rising, and their `integer_columns` in the same order."""
    found = integer_columns([query], "pk", *fields)
    return found[:, np.argsort(found[0])]


@caching.cached(caching.of_project)
def conversations(project: Project) -> Conversations:
    rows = sorted(project.conversations.values_list("prompt_id", "pk", "language", json_as_text("tags")))
    prompt_ids, ids, languages, tag_lists = transposed(rows, 4)
    return Conversations(
        integers(ids),
        prompt_ids,
        language=Facet.of([code or "" for code in languages]),
        tags=Facet.of(tag_lists),
        prompt_rank=Facet.of(prompt_ids).codes,
        half=Facet.of([halves.part_of(prompt_id) for prompt_id in prompt_ids]),
    )


def conversation_ids(dataset: Dataset, subgroup: str = "") -> Ints:
    (ids,) = integer_columns([dataset.entries.all()], "conversation")
    return np.intersect1d(ids, conversations(dataset.project).having(subgroup)) if subgroup else np.asarray(ids)


def verdicts_at(item_ids: Ints, grader: Rater | None) -> Ints:
    """A grader's verdict on each of these items, whose ids are in order, or `MISSING`."""
    verdicts = np.full(len(item_ids), MISSING)
    if grader and len(item_ids):
        # A range is the quickest to read, unless most of it is other runs' items.
        is_dense = item_ids[-1] - item_ids[0] < 3 * len(item_ids)
        wanted = Q(item__gte=item_ids[0], item__lte=item_ids[-1]) if is_dense else Q(item__among=item_ids)
        item, outcome = integer_columns([judgments.verdicts(grader).filter(wanted)], "item", "outcome")
        position = np.searchsorted(item_ids, item)
        found = item_ids[position] == item
        verdicts[position[found]] = outcome[found]
    return verdicts


class Given(NamedTuple):
    """A row for each judgment."""

    # The place of its item among those that were asked for.
    row: Ints
    level: Ints
    rater: Ints


def given_on(item_ids: Ints, rater: Rater | None) -> Given:
    """A grader's verdicts, or the physicians' labels, on these items, whose ids are in order."""
    if rater and rater.is_physicians:
        item, level, physician = _all_labels(rater)
        is_wanted = np.isin(item, item_ids)
        return Given(np.searchsorted(item_ids, item[is_wanted]), level[is_wanted], physician[is_wanted])
    verdicts = verdicts_at(item_ids, rater)
    rows = np.flatnonzero(verdicts != MISSING)
    return Given(rows, verdicts[rows], np.full(len(rows), rater.pk if rater else 0))


@caching.cached(lambda physicians: None)
def _all_labels(physicians: Rater) -> Ints:
    project, with_set_aside = physicians.project, physicians.has_set_aside
    _, given = judgments.counting_labels(project, with_set_aside=with_set_aside)
    return np.hstack([imported_labels(project, with_set_aside), integer_columns([given], *LABEL_FIELDS)])


@caching.cached(caching.of_project)
def imported_labels(project: Project, with_set_aside: bool) -> Ints:
    """Their `LABEL_FIELDS`. They may be far more than are given here, and need not be read with each new label."""
    return integer_columns([judgments.imported_labels(project, with_set_aside=with_set_aside)], *LABEL_FIELDS)


def tops(criterion_ids: Ints, project: Project) -> Ints:
    """The highest level of each of these criteria."""
    special = rubrics.named_or_scaled(project)
    return integers([1, *(one.levels.top for one in special.values())])[places(criterion_ids, list(special))]


def verdicts_with_set_aside(item_ids: Ints, grader: Rater | None) -> Ints:
    """Also those of its verdicts that came in an import that is set aside."""
    found = verdicts_at(item_ids, grader)
    for part in Rater.objects.filter(split_from=grader) if grader else ():
        found = np.where(found == MISSING, verdicts_at(item_ids, part), found)
    return found


project_facets = caching.cached(caching.of_content)(facets.of)
kinds_of_criteria = caching.cached(caching.of_content)(designs.kinds_of_criteria)
project_tags = caching.cached(caching.of_project)(facets.tags_of)
