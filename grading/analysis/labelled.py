"""The items that physicians have labelled, as arrays, narrowed to what a report is about."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import orjson
from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from grading.analysis import caching, loading
from grading.analysis.loading import Facet
from grading.stats.arrays import MISSING, Bools, Floats, Ints, defined, ratio
from grading.stats.pairs import Labels, Scales
from reviews import judgments
from reviews.core import bulk, languages, scales, tags
from reviews.core.errors import UserError
from reviews.core.halves import HELD_OUT as HELD_OUT
from reviews.core.halves import TUNING as TUNING
from reviews.datasets import checklists, rubrics
from reviews.models import Criterion, Item, Judgment, Mode, Outcome, Project, Rater, Response, RubricItem, Study

FACETS = {
    "criterion": "Criterion",
    "theme": "Theme",
    "cluster": "Consensus criterion",
    "axis": "Axis",
    "language": "Language",
    "specialty": "Specialty",
    "run": "Responding model",
    "sign": "Rewards or penalties",
    "part": "Tuning or test half",
}
VALUES_IN_WORDS = {
    "sign": {"positive": "Rewards", "negative": "Penalties"},
    "part": {TUNING: "Tuning half", HELD_OUT: "Test half"},
}
CONSENSUS_POINTS = 5
CRITERIA = {
    "consensus": "Consensus criteria",
    "all": "All criteria",
    "specific": "Case-specific criteria",
    "checklist": "The checklist",
    "scales": "Criteria on scales",
}
# The kinds of tag that are facets already, or that tell nothing.
NOT_SUBGROUPS = ("theme", "language", "specialty", "axis", "cluster", "level")


@dataclass(frozen=True)
class LabelFilters:
    # One of `CRITERIA`.
    criteria: str = "consensus"
    # A study's id or name, or "imported".
    study: str = ""
    # The value that each of these `FACETS` must have.
    facets: dict[str, str] = field(default_factory=dict)
    with_set_aside: bool = False
    # Tags that the conversation or the criterion must have: the one chosen, and that of a breakdown's row.
    subgroup: str = ""
    tag: str = ""

    @property
    def tags(self) -> list[str]:
        return [tag for tag in (self.subgroup, self.tag) if tag]

    def on_half(self, part: str) -> "LabelFilters":
        return replace(self, facets=self.facets | {"part": part})

    def as_parameters(self) -> dict[str, str]:
        widened = {
            "criteria": self.criteria.replace("consensus", ""),
            "aside": "included" if self.with_set_aside else "",
        }
        return widened | {"study": self.study, "subgroup": self.subgroup, "tag": self.tag, **self.facets}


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
    # A meta-evaluation's items are in no rubric.
    is_in_rubric: Bools
    facets: dict[str, Facet]
    # The lists of tags of its conversation, and of its line of the rubric.
    tag_lists: list[Facet]
    # As `scales.parse` spells it.
    scale: Facet
    labels: Labels
    # For each label, its study's id, or zero if it was imported.
    label_study: Ints
    # Which of `CRITERIA` these are. It is not the one asked for where the project has no labels on that.
    criteria: str = "consensus"
    # The labels on scales that this choice leaves out.
    on_other_scales: int = 0
    # Each facet's values before any filter.
    choices: dict[str, list[str]] = field(default_factory=dict)
    # Among the answers given here within the filters, if there are any.
    cannot_judge_rate: float | None = None
    with_set_aside: bool = False

    def where(self, keep: Bools) -> "LabelArrays":
        return self.with_labels(keep[self.labels.item])

    def with_labels(self, keep: Bools) -> "LabelArrays":
        """Only these labels, and the items that they are on."""
        rows, labels = self.labels.only(keep)
        plain = "ids", "response", "conversation", "conversation_id", "length", "points", "is_in_rubric"
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in plain},
            facets={name: facet.at(rows) for name, facet in self.facets.items()},
            tag_lists=[lists.at(rows) for lists in self.tag_lists],
            scale=self.scale.at(rows),
            labels=labels,
            label_study=self.label_study[keep],
        )

    @property
    def has_scales(self) -> bool:
        return self.labels.scales is not None

    @property
    def measure(self) -> str:
        """What its agreement is measured as."""
        return "rescaled kappa" if self.has_scales else "macro F1"

    def scale_at(self, row: int) -> scales.Scale:
        return scales.parse(self.scale.names[self.scale.codes[row]])

    def having(self, tag: str) -> Bools:
        return np.asarray(np.logical_or(*(loading.has_tag(lists, tag) for lists in self.tag_lists)))

    def subgroups(self) -> dict[str, list[str]]:
        return {key: own for key, own in loading.subgroups(*self.tag_lists).items() if key not in NOT_SUBGROUPS}

    def verdicts(self, grader: Rater | None) -> Ints:
        return _verdicts(grader, self.ids, self.with_set_aside) if grader else np.full(len(self.ids), MISSING)


@caching.cached(caching.of_labels)
def _verdicts(grader: Rater, item_ids: Ints, with_set_aside: bool) -> Ints:
    """Every report of a grader's agreement asks for the same ones, some more than once."""
    return (loading.verdicts_with_set_aside if with_set_aside else loading.verdicts_at)(item_ids, grader)


def named_in_files(facet: str, value: str) -> str:
    if facet in ("run", "part", "criterion"):
        return value
    return languages.shown_as(value) if facet == "language" else tags.shown_as(value)


def shown_as(facet: str, value: str) -> str:
    return VALUES_IN_WORDS.get(facet, {}).get(value) or named_in_files(facet, value)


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


def adjudicated(project: Project, items: LabelArrays) -> Ints:
    """The level that an adjudicator last decided on for each of these items, or `MISSING`."""
    decisions = judgments.adjudications(project, with_set_aside=items.with_set_aside)
    _, item, outcome = loading.by_id(decisions, "item", "outcome")
    latest = dict(zip(item.tolist(), outcome.tolist(), strict=True))
    return loading.integers([MISSING, *latest.values()])[loading.places(items.ids, list(latest))]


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
    item, outcome, physician = loading.imported_labels(project, with_set_aside)
    return _Answers(item, physician, outcome, np.zeros_like(item)), _About.of(np.unique(item))


def _load(project: Project, filters: LabelFilters, answers: _Answers, known: "_About | None" = None) -> LabelArrays:
    """Answers that are no labels are dropped here, once they have been counted."""
    items = _described(project, answers, known, filters.facets.get("criterion", ""))
    criteria, is_of_kind = _of_kind(items, filters)
    passes = _passing(items, filters)
    is_wanted = (passes & is_of_kind)[items.labels.item]
    is_label = answers.outcome < Outcome.CANNOT_JUDGE
    rate = _cannot_judge_rate(answers.outcome[is_wanted & (answers.study > 0)])
    is_left_out = (passes & ~is_of_kind & ~items.scale.equals(""))[items.labels.item] & is_label
    items = items.with_labels(is_wanted & is_label)
    return replace(
        items,
        labels=items.labels if items.scale.present() else replace(items.labels, scales=None),
        criteria=criteria,
        on_other_scales=int(is_left_out.sum()),
        cannot_judge_rate=rate,
        with_set_aside=filters.with_set_aside,
    )


def _of_kind(items: LabelArrays, filters: LabelFilters) -> tuple[str, Bools]:
    """Which of `CRITERIA` is reported, and its items. Only a checklist mixes yes/no criteria with scales."""
    kinds = {
        "consensus": ~items.facets["cluster"].equals(""),
        "all": items.scale.equals(""),
        "specific": _is_specific(items),
        "checklist": ~items.facets["criterion"].equals(""),
        "scales": ~items.scale.equals(""),
    }
    if "criterion" in filters.facets:
        return "all", np.ones(len(items.ids), bool)
    name = filters.criteria
    if len(items.ids) and name == "consensus" and not kinds[name].any():
        name = "all"
    if name == "all" and kinds["scales"].any():
        name = "checklist" if kinds["checklist"].all() else "all" if kinds["all"].any() else "scales"
    return name, kinds[name]


def _is_specific(items: LabelArrays) -> Bools:
    return items.facets["cluster"].equals("") & items.facets["criterion"].equals("") & items.scale.equals("")


def _passing(items: LabelArrays, filters: LabelFilters) -> Bools:
    passes = np.ones(len(items.ids), bool)
    for name, value in filters.facets.items():
        passes &= items.facets[name].equals(value)
    for tag in filters.tags:
        passes &= items.having(tag)
    return passes


def _cannot_judge_rate(outcomes: Ints) -> float | None:
    counts = np.bincount(outcomes, minlength=Outcome.UNANSWERED + 1)
    answered = counts.sum() - counts[Outcome.UNANSWERED]
    return defined(ratio(counts[Outcome.CANNOT_JUDGE], answered))


def _described(project: Project, answers: _Answers, known: "_About | None", asked_for: str) -> LabelArrays:
    """`asked_for` is the name or the text of the one criterion that is wanted, if any."""
    ids, index = np.unique(answers.item, return_inverse=True)
    about = known.extended_to(ids) if known else _About.of(ids)
    conversations = loading.conversations(project)
    rank = conversations.rank(about.conversation_id)
    names, written, on_scales = _criteria(project, about.criterion, asked_for)
    facets = {"criterion": names} | _facets(project, about, conversations, rank)
    items = LabelArrays(
        ids,
        about.response,
        # The versions of an edited conversation are resampled together.
        conversations.prompt_rank[rank],
        about.conversation_id,
        about.length,
        about.points,
        about.is_in_rubric,
        facets,
        [conversations.tags.at(rank), about.tags],
        written,
        Labels(index, answers.physician, answers.outcome, len(ids), on_scales),
        answers.study,
    )
    choices = {name: facet.present() for name, facet in facets.items()}
    choices["subgroup"] = [tag for own in items.subgroups().values() for tag in own]
    present = {"specific": _is_specific(items).any(), "checklist": choices["criterion"], "scales": written.present()}
    choices["criteria"] = [kind for kind, is_present in present.items() if is_present]
    return replace(items, choices=choices)


def _criteria(project: Project, criterion: Ints, asked_for: str) -> tuple[Facet, Facet, Scales]:
    """For each item: its criterion's name, its scale's spelling, and what statistics need of that scale."""
    special = list(rubrics.named_or_scaled(project).values())
    if asked_for:
        special += project.criteria.filter(name="", scale="", text=asked_for)
    row = loading.places(criterion, [one.pk for one in special])
    shown = checklists.distinct_names(project, [special[n - 1] for n in np.unique(row) if n])
    special.insert(0, Criterion())  # which stands for all others
    names = [shown.get(one.pk, "") for one in special]
    names = [asked_for if _is_called(one, name, asked_for) else name for one, name in zip(special, names, strict=True)]
    groups = Facet.of([f"criterion {one.pk}" if one.name else one.scale for one in special])
    top, tolerance = (loading.integers(getattr(one.levels, name) for one in special) for name in ("top", "tolerance"))
    on_scales = Scales(top, tolerance, groups.codes).at(row)
    # In the checklist's own order, as far as the ids tell it.
    order = {name: code for code, name in enumerate(dict.fromkeys(names))}
    named = Facet(loading.integers(order[name] for name in names), list(order))
    return named.at(row), Facet.of([one.scale for one in special]).at(row), on_scales


class _About(NamedTuple):
    """What is stored of each item."""

    ids: Ints
    response: Ints
    conversation_id: Ints
    run: Ints
    length: Ints
    criterion: Ints
    cluster: Facet
    points: Floats
    is_in_rubric: Bools
    tags: Facet

    @classmethod
    def of(cls, ids: Ints) -> "_About":
        items = Item.objects.filter(pk__among=ids)
        _, response, criterion, line = loading.by_id(items, "response", "criterion", Coalesce("rubric_item", 0))
        responses, of_item = np.unique(response, return_inverse=True)
        _, *told = loading.by_id(Response.objects.filter(pk__among=responses), "conversation", "run", "length")
        conversation, run, length = (column[of_item] for column in told)
        clustered, names = loading.transposed(items.exclude(cluster="").values_list("pk", "cluster"), 2)
        clusters = Facet.of(["", *names]).at(loading.places(ids, clustered))
        lines = RubricItem.objects.filter(pk__among=np.unique(line))
        line_ids, points, lists = loading.transposed(lines.values_list("pk", "points", loading.json_as_text("tags")), 3)
        place = loading.places(line, line_ids)
        worth = np.array([np.nan, *points])[place]
        # A meta-evaluation row has no rubric item, but a consensus criterion is always worth the same.
        worth[np.isnan(worth) & ~clusters.equals("")] = CONSENSUS_POINTS
        tag_lists = Facet.of(["[]", *lists]).at(place)
        return cls(ids, response, conversation, run, length, criterion, clusters, worth, line > 0, tag_lists)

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
        "part": conversations.half.at(rank),
    }


@caching.cached(caching.of_project)
def _cluster_axes(project: Project) -> dict[str, str]:
    """A meta-evaluation names no axis, but the project's rubrics may, for the same consensus criterion."""
    loose = bulk.ids_of(Item.objects.filter(rubric_item=None).distinct(), "criterion")
    own = bulk.ids_of(Criterion.objects.filter(pk__among=loose, project=project))
    lines = RubricItem.objects.filter(criterion__among=own)
    lists = (orjson.loads(text) for text in lines.values_list(loading.json_as_text("tags"), flat=True).distinct())
    return {tags.cluster(found): tags.first(found, "axis") for found in lists if tags.cluster(found)}


def _is_called(criterion: Criterion, name: str, asked_for: str) -> bool:
    return bool(asked_for) and (asked_for == criterion.text or asked_for.casefold() == name.casefold())
