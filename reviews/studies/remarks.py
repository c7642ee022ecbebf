"""What physicians did in a study beyond saying yes or no."""

from django.db.models import F, OuterRef, QuerySet, Subquery

from reviews import judgments
from reviews.datasets import conversations
from reviews.models import Assignment, Judgment, Outcome, SecondLook, Study

KINDS = {
    "notes": "Notes",
    "quotes": "Quotes",
    "unsure": "Can't judge",
    "corrections": "Corrections",
    "skips": "Skips",
    "second-looks": "Second looks",
}


def skips(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(case__study=study, was_skipped=True).order_by("-pk")


def second_looks(study: Study) -> QuerySet[SecondLook]:
    looks = SecondLook.objects.filter(assignment__case__study=study).order_by("-pk")
    return looks.exclude(item__response__conversation__in=conversations.withheld(study.project))


def answers(study: Study, kind: str) -> QuerySet[Judgment]:
    """Of submitted work, the last answers of one of the other kinds. Each has the one that it corrected as `before`."""
    finished = Assignment.objects.filter(case__study=study, submitted__isnull=False)
    same = Judgment.objects.filter(assignment=OuterRef("assignment"), item=OuterRef("item"))
    as_submitted = same.filter(created__lte=OuterRef("assignment__submitted")).order_by("-pk")
    last = judgments.final_answers(finished, independent=False).annotate(
        before=Subquery(as_submitted.values("outcome")[:1])
    )
    found = {
        "notes": last.exclude(note=""),
        "quotes": last.exclude(evidence=""),
        "unsure": last.filter(outcome=Outcome.CANNOT_JUDGE),
        "corrections": last.exclude(before=F("outcome")),
    }
    rows: QuerySet[Judgment] = found[kind].order_by("-pk")
    return rows
