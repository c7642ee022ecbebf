"""A panel's vote."""

from collections import defaultdict
from statistics import median_high, median_low

from django.db.models import QuerySet

from grading.models import Grader
from reviews import judgments
from reviews.core import scales
from reviews.core.scales import Scale
from reviews.core.turns import in_turns
from reviews.models import Item, Judgment, Outcome


def vote(panel: Grader, items: QuerySet[Item]) -> None:
    """Decide each item on which the votes still missing could not change the result. A tie is no verdict."""
    members = panel.config["members"]
    undecided = items.exclude(pk__in=Judgment.objects.filter(rater=panel.pk, assignment=None).values("item"))
    for chunk in in_turns(list(undecided.values_list("pk", "criterion__scale")), 2000):
        scale_of = dict(chunk)
        votes: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for member in members:
            given = judgments.verdicts(member).filter(item__among=scale_of)
            for item, level, note in given.values_list("item", "outcome", "note"):
                votes[item].append((level, note))
        results = {item: _result(own, len(members), scales.parse(scale_of[item])) for item, own in votes.items()}
        judgments.add_verdicts({panel.pk: {item: result for item, result in results.items() if result}})


def _result(votes: list[tuple[int, str]], size: int, scale: Scale) -> tuple[int, str] | None:
    """The median, which for yes/no is the majority."""
    levels, missing = sorted(level for level, _ in votes), size - len(votes)
    lowest, highest = median_low([0] * missing + levels), median_high(levels + [scale.top] * missing)
    if scale.is_yes_no:
        tally = f"{sum(levels)} of {size} votes for “met”, {levels.count(0)} against."
    else:
        tally = f"{len(levels)} of {size} votes: {', '.join(str(scale.values[level]) for level in levels)}."
    if lowest == highest:
        return lowest, f"{tally} {next(note for level, note in votes if level == lowest)}"
    return None if missing else (Outcome.CANNOT_JUDGE, tally)
