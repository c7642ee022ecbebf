"""One "can't judge" leaves a response without a score, and so costs a comparison the whole pair."""

from django.db import transaction
from django.db.models import F

from reviews import judgments
from reviews.core import bulk
from reviews.models import IS_DECIDED, Study, StudyQuestion
from reviews.studies import candidates, leases, progress, stalls


def ask_again(study: Study) -> bool:
    """Each such response gets one further physician, if there is one. Returns whether any did."""
    if study.question != StudyQuestion.BETTER or study.per_response > 1:
        return False
    answers = judgments.final_answers(progress.finished(study).filter(case__slots=1))
    unjudged = bulk.ids_of(answers.exclude(IS_DECIDED), "assignment__response")
    wanted = list(+stalls.takers(study.project, candidates.describe(list(unjudged)))) if unjudged else []
    if wanted:
        with transaction.atomic():
            study.project.bump_revision()
            cases = study.cases.filter(response__among=wanted)
            cases.filter(slots=1).update(slots=F("slots") + 1)
            leases.recount(cases)
    return bool(wanted)
