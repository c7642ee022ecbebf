"""What a physician has been shown before. It goes by their answers, so it holds on any device.

A response that was only fetched ahead, or skipped without an answer, leaves nothing read. An answer does not
say how far they scrolled, so the screen calls a fold repeated, and not read.
"""

from dataclasses import dataclass

from django.core.cache import caches
from django.db.models import Exists, OuterRef, Q, QuerySet

from reviews.models import Assignment, Criterion, Item, Judgment, Response, Study
from reviews.studies import passages
from reviews.studies.passages import CriterionText

# What they have not met in this many responses is shown in full again. It also bounds the query.
REMEMBERED_RESPONSES = 100
# A study's criteria change only if responses are added to it.
CRITERIA_KEPT_SECONDS = 600

_ON_CONVERSATION = Response.objects.filter(conversation=OuterRef(OuterRef("conversation")))
_SUBMITTED_ON_CONVERSATION = Assignment.objects.filter(
    ~Q(response=OuterRef("pk")), response__in=_ON_CONVERSATION, submitted__isnull=False
)


@dataclass(frozen=True)
class Part:
    """A passage of a criterion, as the screen gets it."""

    text: str
    # Reading one part with this key folds the others. Empty if it is never to be folded.
    key: str
    is_read: bool = False


def parts(assignment: Assignment, asked: list[CriterionText]) -> dict[CriterionText, list[Part]]:
    known = asked
    if any(passages.has_several_paragraphs(criterion.text) for criterion in asked):
        known = asked + _consensus_criteria(assignment.case.study)
    split = {criterion: passages.of(criterion, known) for criterion in asked}
    sharing = {pk for found in split.values() for passage in found for pk in passage.criterion_ids}
    answered = _answered(assignment.rater_id, sharing) if sharing and assignment.rater_id else set()
    here = {criterion.criterion_id for criterion in asked}

    def part(passage: passages.Passage) -> Part:
        if passage.has_lookalike:
            is_repeated_here = len(passage.criterion_ids & here) > 1
            return Part(passage.text, f"{passage.key}-{assignment.pk}" if is_repeated_here else "")
        is_read = not answered.isdisjoint(passage.criterion_ids)
        return Part(passage.text, passage.key if passage.criterion_ids else "", is_read)

    return {criterion: [part(passage) for passage in found] for criterion, found in split.items()}


def conversation(rater_id: int) -> Exists:
    """Of a response: they have submitted another to its conversation. The same one would give a repeat away."""
    return Exists(_SUBMITTED_ON_CONVERSATION.filter(rater=rater_id, pk__in=_recent(rater_id)))


def _recent(rater_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(rater=rater_id).order_by("-pk")[:REMEMBERED_RESPONSES]


def _answered(rater_id: int, criterion_ids: set[int]) -> set[int]:
    """Answers that the grader filled in can be submitted without a look at their criteria, so they do not count."""
    is_own = Q(is_independent=True) | Q(assignment__grader_shown=None)
    labels = Judgment.objects.filter(is_own, assignment__in=_recent(rater_id), item__criterion__in=criterion_ids)
    return set(labels.values_list("item__criterion", flat=True))


def _consensus_criteria(study: Study) -> list[CriterionText]:
    def find() -> list[CriterionText]:
        items = Item.objects.filter(response__cases__study=study, cluster__gt="")
        tagged = list(items.values_list("criterion", "cluster").distinct())
        texts = dict(Criterion.objects.filter(pk__among=[pk for pk, _ in tagged]).values_list("pk", "text"))
        found = (CriterionText(pk, cluster, texts.get(pk, "")) for pk, cluster in tagged)
        return [criterion for criterion in found if passages.has_several_paragraphs(criterion.text)]

    key = f"criteria:{study.pk}:{study.created.timestamp()}"
    return caches["screen"].get_or_set(key, find, CRITERIA_KEPT_SECONDS) or []
