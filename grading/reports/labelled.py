"""The items that physicians have labelled, as arrays, narrowed to what a report is about."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np
import orjson
from django.db.models import QuerySet

from grading.reports import columns
from grading.reports.columns import Facet
from grading.stats.arrays import Bools, Floats, Ints
from grading.stats.pairs import Labels
from reviews import bulk, judgments, languages, tags
from reviews.errors import Refusal
from reviews.models import Item, Judgment, Mode, Project, Rater, RubricItem, Study

FACETS = {
    "theme": "Theme",
    "cluster": "Consensus criterion",
    "axis": "Axis",
    "language": "Language",
    "specialty": "Specialty",
    "run": "Responding model",
    "sign": "Sign of the points",
    "part": "Part of the split",
}
TUNING, HELD_OUT = "tuning", "held-out"


@dataclass(frozen=True)
class Scope:
    """A report's filters, as they stand in its link. An empty one lets everything through."""

    # "all", or else only consensus criteria.
    criteria: str = ""
    # A study's id, or "imported".
    study: str = ""
    theme: str = ""
    cluster: str = ""
    axis: str = ""
    language: str = ""
    specialty: str = ""
    run: str = ""
    sign: str = ""
    part: str = ""

    @classmethod
    def of(cls, given: Mapping[str, object]) -> "Scope":
        return cls(**{f.name: str(given.get(f.name) or "") for f in fields(cls)})

    def filters(self) -> dict[str, str]:
        return {name: value for name in FACETS if (value := getattr(self, name))}


@dataclass(frozen=True)
class Labelled:
    """Arrays with a row for each item, in the order of their ids."""

    ids: Ints
    response: Ints
    # The conversation's rank by `prompt_id`, and its id.
    conversation: Ints
    conversation_id: Ints
    length: Ints
    # NaN where unknown.
    points: Floats
    facets: dict[str, Facet]
    labels: Labels
    # For each label, its study's id, or zero if it was imported.
    label_study: Ints
    # The project has no labels on consensus criteria, so all criteria are reported.
    is_widened: bool = False
    # Each facet's values before any filter.
    choices: dict[str, list[str]] = field(default_factory=dict)

    def where(self, keep: Bools) -> "Labelled":
        return self.with_labels(keep[self.labels.item])

    def with_labels(self, keep: Bools) -> "Labelled":
        """Only these labels, and the items that they are on."""
        rows = np.zeros(len(self.ids), bool)
        rows[self.labels.item[keep]] = True
        item = (np.cumsum(rows) - 1)[self.labels.item[keep]]
        return replace(
            self,
            **{
                name: getattr(self, name)[rows]
                for name in ("ids", "response", "conversation", "conversation_id", "length", "points")
            },
            facets={name: facet.at(rows) for name, facet in self.facets.items()},
            labels=Labels(item, self.labels.physician[keep], self.labels.is_met[keep], int(rows.sum())),
            label_study=self.label_study[keep],
        )

    def verdicts(self, grader: Rater | None) -> Ints:
        return columns.verdicts_at(self.ids, grader)


def shown_as(facet: str, value: str) -> str:
    return (
        value
        if facet in ("run", "part")
        else languages.shown_as(value)
        if facet == "language"
        else tags.shown_as(value)
    )


def part_of(prompt_id: str) -> str:
    """The fixed split. It depends on nothing but the id, so no new label or import can move a conversation."""
    return HELD_OUT if zlib.crc32(prompt_id.encode()) % 1009 % 2 else TUNING


def study_of(project: Project, scope: Scope) -> Study | None:
    if scope.study in ("", "imported"):
        return None
    studies = project.studies.exclude(selection=Study.Selection.DISPUTES)
    study = next((s for s in studies if scope.study in (str(s.pk), s.name)), None)
    if study is None:
        raise Refusal(f"There is no study “{scope.study}”.")
    return study


def is_apart(study: Study | None) -> bool:
    """Its labels do not count toward agreement, and are reported only when it is asked for."""
    return study is not None and (study.mode == Mode.ASSISTED or study.selection == Study.Selection.TARGETED)


def _sources(project: Project, scope: Scope) -> tuple[list[QuerySet[Judgment]], list[QuerySet[Judgment]]]:
    """The imported labels and those given here."""
    imported, given = judgments.counting_labels(project)
    if study := study_of(project, scope):
        assignments = judgments.submitted(project).filter(case__study=study)
        answers = judgments.final_answers(assignments, independent=study.mode != Mode.ASSISTED)
        return [], [answers.filter(outcome__in=judgments.DECIDED)]
    return [imported], [] if scope.study else [given]


def load(project: Project, scope: Scope) -> Labelled:
    imported, given = _sources(project, scope)
    old = columns.integer_columns(imported, "item", "rater", "outcome")
    new = columns.integer_columns(given, "item", "rater", "outcome", "assignment__case__study")
    item, physician, outcome = np.hstack([old, new[:3]])
    ids, index = np.unique(item, return_inverse=True)

    about = "pk", "response", "response__conversation", "response__run", "response__length", "cluster"
    found = {
        row[0]: row
        for chunk in bulk.chunks(ids.tolist(), 50_000)
        for row in bulk.rows(
            Item.objects.filter(pk__in=bulk.Ids(chunk)),
            *about,
            "rubric_item__points",
            columns.tags_as_text("rubric_item__tags"),
        )
    }
    _, response, conversation_id, run, length, cluster, points, tag_lists = columns.transposed(
        [found[pk] for pk in ids.tolist()], 8
    )
    conversations = columns.conversations(project)
    rank = conversations.rank(columns.integers(conversation_id))
    clusters, run_names = Facet.of(cluster), dict(project.runs.values_list("pk", "name"))
    # A meta-evaluation row has no rubric item, but a consensus criterion is always worth +5.
    worth = np.array(points, dtype=float)
    worth[np.isnan(worth) & ~clusters.equals("")] = 5
    specialties = conversations.tagged("specialty")
    facets = {
        "theme": clusters.renamed([tags.theme_of_cluster(c) for c in clusters.names]).otherwise(
            conversations.tagged("theme").at(rank)
        ),
        "cluster": clusters,
        "axis": columns.first_tag(Facet.of([text or "[]" for text in tag_lists]), "axis"),
        "language": conversations.language.at(rank),
        "specialty": specialties.renamed([tags.specialty_key(name) for name in specialties.names]).at(rank),
        "run": Facet.of([run_names[pk] for pk in run]),
        "sign": Facet((worth > 0) + 2 * (worth < 0), ["", "positive", "negative"]),
        "part": Facet.of([part_of(prompt_id) for prompt_id in conversations.prompt_ids]).at(rank),
    }
    if (facets["axis"].equals("") & ~clusters.equals("")).any():
        axes = _cluster_axes(project)
        facets["axis"] = facets["axis"].otherwise(clusters.renamed([axes.get(c, "") for c in clusters.names]))
    everything = Labelled(
        ids,
        columns.integers(response),
        rank,
        columns.integers(conversation_id),
        columns.integers(length),
        worth,
        facets,
        Labels(index, physician, outcome == 1, len(ids)),
        np.concatenate([np.zeros(old.shape[1], np.int64), new[3]]),
        is_widened=bool(len(ids)) and not clusters.present(),
        choices={name: facet.present() for name, facet in facets.items()},
    )
    keep = np.ones(len(ids), bool) if scope.criteria == "all" or everything.is_widened else ~clusters.equals("")
    for name, value in scope.filters().items():
        keep &= facets[name].equals(value)
    return everything if keep.all() else everything.where(keep)


def _cluster_axes(project: Project) -> dict[str, str]:
    """A meta-evaluation names no axis, but the project's rubrics may, for the same consensus criterion."""
    lines = RubricItem.objects.filter(
        criterion__in=Item.objects.filter(response__run__project=project, rubric_item=None).values("criterion")
    )
    lists = (orjson.loads(text) for (text,) in bulk.rows(lines.distinct(), columns.tags_as_text("tags")))
    return {tags.cluster(found): tags.first(found, "axis") for found in lists if tags.cluster(found)}
