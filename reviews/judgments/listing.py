"""Everything that anyone has said of a response."""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import Q

from reviews import judgments
from reviews.judgments import exposure
from reviews.models import Assignment, Judgment, Membership, Outcome, Purpose, Rater, Response
from reviews.people import access


class Said(NamedTuple):
    judgment: Judgment
    who: str
    circumstance: str


def by_item(reader: Membership, response: Response) -> dict[int, list[Said]]:
    """Verdicts and imported labels; and of answers given here, those that count and the last."""
    on_it = Judgment.objects.filter(item__response=response)
    counting: set[int] = set()
    for labels in judgments.counting_labels(reader.project):
        counting.update(labels.filter(item__response=response).values_list("pk", flat=True))
    finished = Assignment.objects.filter(response=response, submitted__isnull=False)
    last = judgments.final_answers(finished, independent=False).values("pk")
    wanted = on_it.filter(Q(assignment=None) | Q(pk__in=counting) | Q(pk__in=last))
    shown = exposure.fetch(reader.rater_id, wanted, route="report")
    names = access.physician_names(reader, reader.project)
    said = defaultdict(list)
    for judgment in shown.select_related("rater", "assignment").order_by("rater__kind", "pk"):
        who = names.get(judgment.rater_id, str(judgment.rater))
        said[judgment.item_id].append(Said(judgment, who, _circumstance(judgment, judgment.pk in counting)))
    return said


def _circumstance(judgment: Judgment, counts: bool) -> str:
    if judgment.rater.kind == Rater.Kind.GRADER:
        return "panel, tied" if judgment.outcome == Outcome.CANNOT_JUDGE else "grader"
    if counts:
        return "physician"
    if judgment.assignment is None or judgment.assignment.state == Assignment.State.SET_ASIDE:
        return "set aside, not counted"
    if judgment.assignment.purpose != Purpose.GRADING:
        return f"{judgment.assignment.purpose}, not counted"
    return "physician, not counted" if judgment.is_independent else "after seeing other judgments, not counted"
