"""The practice and qualifying rounds that a physician goes through before a study."""

import random
from collections import defaultdict

from django.db import transaction
from django.db.models import QuerySet

from reviews import judgments
from reviews.core import scales
from reviews.core.errors import UserError
from reviews.datasets import responses
from reviews.models import Assignment, Case, Enrolment, Membership, Outcome, Purpose, Reason, Study, User
from reviews.people import audit
from reviews.studies import candidates
from reviews.studies.routing import fitting, new_to, studies_for

Key = dict[str, tuple[int, str]]
# A mark on less of the round than this would let in whoever skips the hard responses.
MIN_ANSWERED = 0.5


def choose(study: Study, practice: int, qualifying: int) -> list[Case]:
    """Qualifying cases have adjudicated answers. Practice falls back on those that physicians agreed on."""
    if not practice and not qualifying:
        return []
    rng = random.Random(study.plan["seed"])
    adjudicated = _shuffled(_adjudicated(study), rng)
    if len(adjudicated) < qualifying:
        raise UserError(
            f"A qualifying round of {qualifying} needs as many responses with adjudicated answers, "
            f"and the project has {len(adjudicated)}. Adjudicate more, or shorten the round."
        )
    used = dict(adjudicated)
    agreed = [pair for pair in _shuffled(_unanimous(study), rng) if pair[0] not in used]
    spare = adjudicated[qualifying:] + agreed
    if len(spare) < practice:
        raise UserError(
            f"A practice round of {practice} needs as many responses with adjudicated or unanimous answers, "
            f"and the project has {len(spare)} to spare. Collect labels first, or shorten the round."
        )
    chosen = [(Purpose.PRACTICE, *pair) for pair in spare[:practice]]
    chosen += [(Purpose.QUALIFYING, *pair) for pair in adjudicated[:qualifying]]
    about = {one.response_id: one for one in candidates.describe([response for _, response, _ in chosen])}
    return [
        Case(
            study=study,
            response_id=response,
            purpose=purpose,
            position=position,
            open_slots=0,
            language=about[response].language,
            specialty=about[response].specialty,
            item_ids=[int(item) for item in key],
            answer_key=key,
        )
        for position, (purpose, response, key) in enumerate(chosen)
    ]


def next_case(member: Membership, study: Study) -> Case | None:
    """The next case of the rounds that is new to this physician, and that the study itself could give them."""
    cases = Case.objects.filter(study=study, purpose__in=[Purpose.PRACTICE, Purpose.QUALIFYING])
    cases = cases.exclude(responses.is_retired())
    return new_to(member.rater_id, fitting(member, study, cases)).order_by("position").first()


def conclude(enrolment: Enrolment) -> None:
    """Mark the qualifying round, without what was skipped or outside their expertise: we ask them to say so."""
    study = enrolment.study
    qualifying = study.cases.filter(purpose=Purpose.QUALIFYING)
    # A response that they sat in another study's round is not given again, but marked as they answered it there.
    sat = Assignment.objects.filter(rater=enrolment.rater_id, purpose=Purpose.QUALIFYING)
    sat = sat.filter(response__in=qualifying.values("response"))
    keys = {pk: key or {} for pk, key in sat.values_list("pk", "case__answer_key")}
    answers = judgments.final_answers(sat.filter(state=Assignment.State.SUBMITTED), independent=False)
    answers = answers.exclude(outcome=Outcome.CANNOT_JUDGE, reason=Reason.EXPERTISE)
    given = list(answers.values_list("assignment", "item", "outcome", "item__criterion__scale"))
    if given and len(given) >= MIN_ANSWERED * sum(map(len, keys.values())):
        wrong = sum(
            scales.parse(scale).disagree(keys[assignment][str(item)][0], outcome)
            for assignment, item, outcome, scale in given
        )
        enrolment.mark = (len(given) - wrong) / len(given)
        enrolment.has_passed = enrolment.mark >= study.pass_mark
    else:  # if there is a round, the lead decides
        enrolment.has_passed = not qualifying.exists()
    enrolment.save()


@transaction.atomic
def admit(enrolment: Enrolment, *, actor: User) -> None:
    """Let in a physician who fell short in the qualifying round."""
    study = enrolment.study
    study.project.bump_revision()
    Enrolment.objects.filter(pk=enrolment.pk).update(has_passed=True)
    audit.record(study.project, actor, f"Admitted {enrolment.rater} to the study “{study}”")


def mark_instructions_read(member: Membership, study_id: int) -> None:
    Enrolment.objects.filter(rater=member.rater_id, study=study_id).update(has_read=True)


def marked(study: Study) -> QuerySet[Enrolment]:
    if not study.cases.filter(purpose=Purpose.QUALIFYING).exists():
        return Enrolment.objects.none()
    return study.enrolments.exclude(has_passed=None).order_by("mark", "pk")


def may_adjudicate(member: Membership) -> bool:
    """Not before they are through the rounds of every open study, and never while they have failed one."""
    own = Enrolment.objects.filter(rater=member.rater_id)
    ahead = (
        studies_for(member).filter(has_entry_rounds=True).exclude(pk__in=own.filter(has_passed=True).values("study"))
    )
    return not ahead.exists() and not own.filter(has_passed=False).exists()


def _adjudicated(study: Study) -> dict[int, Key]:
    keys: dict[int, Key] = defaultdict(dict)
    decisions = judgments.adjudications(study.project).order_by("pk")
    for response, item, outcome, note in decisions.values_list("item__response", "item", "outcome", "note"):
        keys[response][str(item)] = outcome, note
    return keys


def _unanimous(study: Study) -> dict[int, Key]:
    outcomes = defaultdict(list)
    for labels in judgments.counting_labels(study.project):
        readable = labels.filter(item__response__length__gt=0)
        for response, item, outcome in readable.values_list("item__response", "item", "outcome"):
            outcomes[response, item].append(outcome)
    keys: dict[int, Key] = defaultdict(dict)
    for (response, item), given in outcomes.items():
        if len(given) > 1 and len(set(given)) == 1:
            keys[response][str(item)] = given[0], ""
    return keys


def _shuffled(keys: dict[int, Key], rng: random.Random) -> list[tuple[int, Key]]:
    return rng.sample(sorted(keys.items()), len(keys))
