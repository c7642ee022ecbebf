"""Asking physicians about a rewritten criterion."""

import random
from collections import Counter
from typing import NamedTuple

from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.models import Exposure, Item, Project, Rewrite, Study, User
from reviews.studies import stalls
from reviews.studies.opening import open_study
from reviews.studies.plans import StudyPlan

SAMPLE = 50


class Askable(NamedTuple):
    """The ids of the responses that have a rewritten criterion, and of those on which it can be put to physicians."""

    having: set[int]
    fresh: list[int]

    @property
    def obstacle(self) -> str:
        if not self.having:
            return "No response has the new text yet. Carry a run to the new version, on the dataset's page."
        if self.fresh:
            return ""
        return (
            "Nobody can be asked yet. On every response with the new text the physicians have already seen judgments, "
            "as a compare study shows them, so their labels would not be their own. It takes two physicians who have "
            "not, or another run on this version."
        )


def askable(rewrite: Rewrite) -> Askable:
    having = bulk.ids_of(Item.objects.filter(criterion=rewrite.new_id, response__run__carried_to=None), "response")
    return Askable(having, _fresh_to_two(rewrite.new.project, having))


def study_of(rewrite: Rewrite) -> Study | None:
    studies = Study.objects.filter(project=rewrite.new.project_id, is_open=True, question="")
    return studies.filter(plan__criterion=rewrite.new_id).first()


def ask_about(rewrite: Rewrite, *, actor: User | None = None) -> Study:
    """Two physicians label the new text, and nothing else, on some of the responses that have it."""
    if earlier := study_of(rewrite):
        return earlier
    found = askable(rewrite)
    if found.obstacle:
        raise UserError(found.obstacle)
    picked = random.Random(rewrite.pk).sample(found.fresh, min(len(found.fresh), SAMPLE))
    plan = StudyPlan(name=f"Rewritten: {rewrite.new.text[:80]}", picked=sorted(picked), criterion=rewrite.new_id)
    return open_study(rewrite.new.project, plan, actor=actor)


def _fresh_to_two(project: Project, response_ids: set[int]) -> list[int]:
    """Those on which two physicians have seen no judgment; or, while the project lacks two, all that it has."""
    physicians = stalls.able(project).values("rater")
    seen = Exposure.objects.filter(rater__in=physicians, response__among=response_ids)
    exposed, spare = Counter(seen.values_list("response", flat=True)), max(physicians.count() - 2, 0)
    return sorted(pk for pk in response_ids if exposed[pk] <= spare)
