"""The practice and qualifying rounds that a physician goes through before a study."""

import random
from collections import defaultdict

from reviews import bulk, judgments
from reviews.errors import Refusal
from reviews.models import Assignment, Case, Enrolment, Purpose, Study

Key = dict[str, tuple[int, str]]


def prepare(study: Study, practice: int, qualifying: int) -> None:
    """Qualifying cases have adjudicated answers. Practice falls back on those that physicians agreed on."""
    if not practice and not qualifying:
        return
    rng = random.Random(study.plan["seed"])
    adjudicated = _shuffled(_adjudicated(study), rng)
    if len(adjudicated) < qualifying:
        raise Refusal(
            f"A qualifying round of {qualifying} needs as many responses with adjudicated answers, "
            f"and the project has {len(adjudicated)}. Adjudicate more, or shorten the round."
        )
    used = dict(adjudicated)
    agreed = [pair for pair in _shuffled(_unanimous(study), rng) if pair[0] not in used]
    spare = adjudicated[qualifying:] + agreed
    if len(spare) < practice:
        raise Refusal(
            f"A practice round of {practice} needs as many responses with adjudicated or unanimous answers, "
            f"and the project has {len(spare)} to spare. Collect labels first, or shorten the round."
        )
    chosen = [(Purpose.PRACTICE, *pair) for pair in spare[:practice]]
    chosen += [(Purpose.QUALIFYING, *pair) for pair in adjudicated[:qualifying]]
    Case.objects.bulk_create(
        Case(
            study=study,
            response_id=response,
            purpose=purpose,
            position=position,
            places=0,
            item_ids=[int(item) for item in key],
            answer_key=key,
        )
        for position, (purpose, response, key) in enumerate(chosen)
    )


def next_case(enrolment: Enrolment) -> Case | None:
    """The next case of the rounds that this physician has not been given."""
    given = Assignment.objects.filter(rater=enrolment.rater_id, case__study=enrolment.study_id)
    cases = Case.objects.filter(study=enrolment.study_id, purpose__in=[Purpose.PRACTICE, Purpose.QUALIFYING])
    return cases.exclude(pk__in=given.values("case")).order_by("position").first()


def conclude(enrolment: Enrolment) -> None:
    """Mark the qualifying round. An answer that is skipped or "can't judge" is not a right one."""
    keys = enrolment.study.cases.filter(purpose=Purpose.QUALIFYING).values_list("answer_key", flat=True)
    expected = {int(item): outcome for key in keys for item, (outcome, _) in (key or {}).items()}
    assignments = judgments.submitted(enrolment.study.project, Purpose.QUALIFYING).filter(
        rater=enrolment.rater_id, case__study=enrolment.study_id
    )
    given = dict(judgments.final_answers(assignments, independent=False).values_list("item", "outcome"))
    if expected:
        enrolment.mark = sum(given.get(item) == outcome for item, outcome in expected.items()) / len(expected)
    enrolment.has_passed = enrolment.mark is None or enrolment.mark >= enrolment.study.pass_mark
    enrolment.save()


def _adjudicated(study: Study) -> dict[int, Key]:
    keys: dict[int, Key] = defaultdict(dict)
    decisions = judgments.adjudications(study.project).order_by("pk")
    for response, item, outcome, note in bulk.rows(decisions, "item__response", "item", "outcome", "note"):
        keys[response][str(item)] = outcome, note
    return keys


def _unanimous(study: Study) -> dict[int, Key]:
    outcomes = defaultdict(list)
    for labels in judgments.counting_labels(study.project):
        readable = labels.filter(item__response__length__gt=0)
        for response, item, outcome in bulk.rows(readable, "item__response", "item", "outcome"):
            outcomes[response, item].append(outcome)
    keys: dict[int, Key] = defaultdict(dict)
    for (response, item), given in outcomes.items():
        if len(given) > 1 and len(set(given)) == 1:
            keys[response][str(item)] = given[0], ""
    return keys


def _shuffled(keys: dict[int, Key], rng: random.Random) -> list[tuple[int, Key]]:
    return rng.sample(sorted(keys.items()), len(keys))
