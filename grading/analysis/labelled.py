"""The items that physicians have labelled, as arrays, narrowed to what a report is about."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import orjson
from django.db.models import QuerySet, Value

from grading.analysis import caching, loading
from grading.analysis.loading import Facet
from grading.stats.arrays import Bools, Floats, Ints, defined, ratio
from grading.stats.pairs import Labels
from reviews import judgments
from reviews.core import languages, tags
from reviews.core.errors import UserError
from reviews.models import Item, Judgment, Mode, Outcome, Project, Rater, RubricItem, Study

FACETS = {
    "theme": "Theme",
    "cluster": "Consensus criterion",
    "axis": "Axis",
    "language": "Language",
    "specialty": "Specialty",
    "run": "Responding model",
    "sign": "Rewards or penalties",
    "part": "Tuning or test half",
}
TUNING, HELD_OUT = "tuning", "held-out"
VALUES_IN_WORDS = {
    "sign": {"positive": "Rewards", "negative": "Penalties"},
    "part": {TUNING: "Tuning half", HELD_OUT: "Test half"},
}
CONSENSUS_POINTS = 5


@dataclass(frozen=True)
class LabelFilters:
    # Or else only consensus criteria.
    all_criteria: bool = False
    # A study's id or name, or "imported".
    study: str = ""
    # The value that each of these `FACETS` must have.
    facets: dict[str, str] = field(default_factory=dict)
    with_set_aside: bool = False

    def as_parameters(self) -> dict[str, str]:
        widened = {"criteria": "all" if self.all_criteria else "", "aside": "included" if self.with_set_aside else ""}
        return widened | {"study": self.study, **self.facets}


@dataclass(frozen=True)
class LabelArrays:
    """Arrays with a row for each item, in the order of their ids."""

    ids: Ints
    response: Ints
    # The rank of the conversation's `prompt_id`, and the conversation's id.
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
    # Among the answers given here within the filters, if there are any.
    cannot_judge_rate: float | None = None
    with_set_aside: bool = False

    def where(self, keep: Bools) -> "LabelArrays":
        return self.with_labels(keep[self.labels.item])

    def with_labels(self, keep: Bools) -> "LabelArrays":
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
        return (loading.verdicts_with_set_aside if self.with_set_aside else loading.verdicts_at)(self.ids, grader)


def named_in_files(facet: str, value: str) -> str:
    if facet in ("run", "part"):
        return value
    return languages.shown_as(value) if facet == "language" else tags.shown_as(value)


def shown_as(facet: str, value: str) -> str:
    return VALUES_IN_WORDS.get(facet, {}).get(value) or named_in_files(facet, value)


def part_of(prompt_id: str) -> str:
    """The fixed split. It depends on nothing but the id, so no new label or import can move a conversation."""
    return HELD_OUT if zlib.crc32(prompt_id.encode()) % 1009 % 2 else TUNING


def study_of(project: Project, filters: LabelFilters) -> Study | None:
    if filters.study in ("", "imported"):
        return None
    studies = project.studies.exclude(selection=Study.Selection.DISPUTES)
    study = next((s for s in studies if filters.study in (str(s.pk), s.name)), None)
    if study is None:
        raise UserError(f"There is no study “{filters.study}”.")
    return study


def is_apart(study: Study | None) -> bool:
    """Its labels do not count toward agreement, and are reported only when it is asked for."""
    return study is not None and (study.mode == Mode.ASSISTED or study.selection == Study.Selection.TARGETED)


def load(project: Project, filters: LabelFilters) -> LabelArrays:
    """The labels that count or, if the filters name a study, that study's."""
    if study := study_of(project, filters):
        assignments = judgments.submitted(project, with_set_aside=filters.with_set_aside).filter(case__study=study)
        given = judgments.final_answers(assignments, independent=study.mode != Mode.ASSISTED)
        return _load(project, filters, _Answers.given(given))
    given = judgments.final_answers(judgments.counting_assignments(project, with_set_aside=filters.with_set_aside))
    imported, described = _imported(project, filters.with_set_aside)
    answers = imported if filters.study else _Answers(*np.hstack([imported, _Answers.given(given)]))
    return _load(project, filters, answers, described)


def assisted(project: Project, filters: LabelFilters, grader: Rater) -> LabelArrays:
    """The labels given with this grader's verdicts in sight, in any study."""
    assignments = judgments.submitted(project, with_set_aside=filters.with_set_aside)
    assignments = assignments.filter(case__study__mode=Mode.ASSISTED, grader_shown=grader)
    return _load(project, filters, _Answers.given(judgments.final_answers(assignments, independent=False)))


class _Answers(NamedTuple):
    """A row for each answer, whether or not it is a label."""

    item: Ints
    physician: Ints
    outcome: Ints
    # Zero if it was imported.
    study: Ints

    @classmethod
    def given(cls, answers: QuerySet[Judgment]) -> "_Answers":
        return cls(*loading.integer_columns([answers], "item", "rater", "outcome", "assignment__case__study"))


@caching.cached(caching.of_project)
def _imported(project: Project, with_set_aside: bool) -> tuple[_Answers, "_About"]:
    """These may be far more than are given here, and need not be read again with each label that a physician adds."""
    labels = judgments.imported_labels(project, with_set_aside=with_set_aside)
    answers = _Answers(*loading.integer_columns([labels], "item", "rater", "outcome", Value(0)))
    return answers, _About.of(np.unique(answers.item))


def _load(project: Project, filters: LabelFilters, answers: _Answers, known: "_About | None" = None) -> LabelArrays:
    """Answers that are no labels are dropped here, once they have been counted."""
    items = _described(project, answers, known)
    is_wanted = _passing(items, filters)[items.labels.item]
    is_label = np.isin(answers.outcome, judgments.DECIDED)
    is_given_here = answers.study > 0
    rate = _cannot_judge_rate(answers.outcome[is_wanted & is_given_here])
    return replace(
        items.with_labels(is_wanted & is_label), cannot_judge_rate=rate, with_set_aside=filters.with_set_aside
    )


def _passing(items: LabelArrays, filters: LabelFilters) -> Bools:
    is_consensus = ~items.facets["cluster"].equals("")
    passes = is_consensus | (filters.all_criteria or items.is_widened)
    for name, value in filters.facets.items():
        passes &= items.facets[name].equals(value)
    return passes


def _cannot_judge_rate(outcomes: Ints) -> float | None:
    counts = np.bincount(outcomes, minlength=len(Outcome))
    answered = counts.sum() - counts[Outcome.UNANSWERED]
    return defined(ratio(counts[Outcome.CANNOT_JUDGE], answered))


def _described(project: Project, answers: _Answers, known: "_About | None") -> LabelArrays:
    ids, index = np.unique(answers.item, return_inverse=True)
    about = known.extended_to(ids) if known else _About.of(ids)
    conversations = loading.conversations(project)
    rank = conversations.rank(about.conversation_id)
    facets = _facets(project, about, conversations, rank)
    return LabelArrays(
        ids,
        about.response,
        # The versions of an edited conversation are resampled together.
        Facet.of(conversations.prompt_ids).codes[rank],
        about.conversation_id,
        about.length,
        about.points,
        facets,
        Labels(index, answers.physician, answers.outcome == Outcome.MET.value, len(ids)),
        answers.study,
        is_widened=bool(len(ids)) and not about.cluster.present(),
        choices={name: facet.present() for name, facet in facets.items()},
    )


class _About(NamedTuple):
    """What is stored of each item."""

    ids: Ints
    response: Ints
    conversation_id: Ints
    run: Ints
    length: Ints
    cluster: Facet
    points: Floats
    tags: Facet

    @classmethod
    def of(cls, ids: Ints) -> "_About":
        items = Item.objects.filter(pk__among=ids).order_by("pk")
        fields = "response", "response__conversation", "response__run", "response__length", "cluster"
        rows = items.values_list(*fields, "rubric_item__points", loading.json_as_text("rubric_item__tags"))
        response, conversation, run, length, cluster, points, tag_lists = loading.transposed(rows, 7)
        clusters, worth = Facet.of(cluster), np.array(points, dtype=float)
        # A meta-evaluation row has no rubric item, but a consensus criterion is always worth the same.
        worth[np.isnan(worth) & ~clusters.equals("")] = CONSENSUS_POINTS
        response_ids, conversation_ids, run_ids, lengths = map(loading.integers, (response, conversation, run, length))
        lists = Facet.of([text or "[]" for text in tag_lists])
        return cls(ids, response_ids, conversation_ids, run_ids, lengths, clusters, worth, lists)

    def extended_to(self, ids: Ints) -> "_About":
        """Of these items, among which are all of its own."""
        if len(ids) == len(self.ids):
            return self
        rest = _About.of(ids[~np.isin(ids, self.ids)])
        order = np.argsort(np.concatenate([self.ids, rest.ids]), kind="stable")

        def merged(own: Any, other: Any) -> Any:
            return own.followed_by(other).at(order) if isinstance(own, Facet) else np.concatenate([own, other])[order]

        return _About(*map(merged, self, rest))


def _facets(project: Project, about: _About, conversations: loading.Conversations, rank: Ints) -> dict[str, Facet]:
    clusters, specialties = about.cluster, conversations.tagged("specialty")
    themes = clusters.renamed([tags.theme_of_cluster(name) for name in clusters.names])
    axes = loading.first_tag(about.tags, "axis")
    if (axes.equals("") & ~clusters.equals("")).any():
        known = _cluster_axes(project)
        axes = axes.otherwise(clusters.renamed([known.get(name, "") for name in clusters.names]))
    run_names = dict(project.runs.values_list("pk", "name"))
    runs, run_index = np.unique(about.run, return_inverse=True)
    return {
        "theme": themes.otherwise(conversations.tagged("theme").at(rank)),
        "cluster": clusters,
        "axis": axes,
        "language": conversations.language.at(rank),
        "specialty": specialties.renamed([tags.specialty_key(name) for name in specialties.names]).at(rank),
        "run": Facet.of([run_names[pk] for pk in runs.tolist()]).at(run_index),
        "sign": Facet((about.points > 0) + 2 * (about.points < 0), ["", "positive", "negative"]),
        "part": Facet.of([part_of(prompt_id) for prompt_id in conversations.prompt_ids]).at(rank),
    }


@caching.cached(caching.of_project)
def _cluster_axes(project: Project) -> dict[str, str]:
    """A meta-evaluation names no axis, but the project's rubrics may, for the same consensus criterion."""
    lines = RubricItem.objects.filter(
        criterion__in=Item.objects.filter(response__run__project=project, rubric_item=None).values("criterion")
    )
    lists = (orjson.loads(text) for text in lines.values_list(loading.json_as_text("tags"), flat=True).distinct())
    return {tags.cluster(found): tags.first(found, "axis") for found in lists if tags.cluster(found)}
