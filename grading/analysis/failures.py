"""A run's responses that lost points, worst first."""

from dataclasses import dataclass

import numpy as np
from django.db.models import Q, QuerySet

from grading.analysis import loading, scored
from grading.stats.arrays import Floats, Ints
from grading.stats.scores import TIE
from reviews import judgments
from reviews.core.records import all_said
from reviews.datasets import rubrics
from reviews.models import Conversation, Dataset, Item, Judgment, Rater, Run

BAND_EDGES = [0, 0.2, 0.4, 0.6, 0.8]
BANDS = ["Below 0", *(f"{low:.1f} to {low + 0.2:.1f}" for low in BAND_EDGES)]


@dataclass(frozen=True)
class FailureQuery:
    run: Run
    grader: Rater | None
    # A dataset that the run's own contains.
    subset: Dataset | None = None
    search: str = ""
    # They must have lost points under this tag. `language:` goes by the detected language.
    tag: str = ""
    # An index into `BANDS`.
    band: int | None = None
    subgroup: str = ""

    def scores(self) -> scored.RunScores:
        dataset = self.subset or (self.run.dataset if self.subgroup else None)
        return scored.load(self.run, self.grader).within(dataset, self.subgroup)


def band_of(scores: Floats) -> Ints:
    return np.digitize(scores.round(9), BAND_EDGES)


def costly(grader: Rater) -> list[QuerySet[Judgment]]:
    """The judgments that cost a response points."""
    scaled = {scale.text: scale.top for scale in rubrics.scales_of(grader.project_id).values()}
    is_short = Q(outcome=0)
    for scale, top in scaled.items():
        is_short |= Q(item__criterion__scale=scale, outcome__lt=top)
    loses = (is_short & Q(item__rubric_item__points__gt=0)) | Q(outcome__gt=0, item__rubric_item__points__lt=0)
    return [given.filter(loses) for given in judgments.by(grader)]


def worst_first(query: FailureQuery) -> dict[int, float]:
    """Scores by response id. Each word must be in the conversation, the response or a criterion that it failed."""
    if query.grader is None:
        return {}
    found = query.scores()
    keep = (_scores_under(query, found) if query.tag else found.score) < 1 - TIE
    if query.band is not None:
        keep &= band_of(found.score) == query.band
    if words := set(query.search.casefold().split()):
        keep &= np.isin(found.ids, _with_all(words, query.run, query.grader))
    rows = np.flatnonzero(keep)[np.argsort(found.score[keep], kind="stable")]
    return dict(zip(found.ids[rows].tolist(), found.score[rows].tolist(), strict=True))


def _scores_under(query: FailureQuery, found: scored.RunScores) -> Floats:
    conversations = loading.conversations(query.run.project)
    _, by_tag = scored.load_with_tags(query.run, query.grader)
    values = scored.tag_scores(found, by_tag, conversations, query.tag).get(query.tag, np.full(len(found.ids), np.nan))
    kind, _, code = query.tag.partition(":")
    is_spoken = conversations.language.at(conversations.rank(found.conversation_id)).equals(code) & (kind == "language")
    return np.where(is_spoken, found.score, values)


def _with_all(words: set[str], run: Run, grader: Rater) -> list[int]:
    """Searched here, since SQLite folds the case of ASCII alone, and would match the keys of a conversation's JSON."""

    def among(text: str) -> set[str]:
        folded = text.casefold()
        return {word for word in words if word in folded}

    asked = Conversation.objects.filter(pk__in=run.responses.values("conversation")).values_list("pk", "messages")
    in_conversation = {pk: among(all_said(turns)) for pk, turns in asked.iterator(2000)}
    hits = {
        pk: among(text or "") | in_conversation.get(conversation, set())
        for pk, conversation, text in run.responses.values_list("pk", "conversation", "text").iterator(2000)
    }
    for losing in costly(grader):
        failed = losing.filter(item__in=Item.objects.filter(response__among=hits))
        for response, text in failed.values_list("item__response", "item__criterion__text").iterator(2000):
            hits[response] |= among(text)
    return [pk for pk, own in hits.items() if own == words]
