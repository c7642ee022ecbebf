"""A finished study by simulated physicians, who have labels and working times but no accounts."""

import random
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from reviews.models import Assignment, Item, Judgment, Project, Purpose, Rater
from reviews.studies import opening
from reviews.studies.plans import StudyPlan

REPEAT_SHARE = 0.1


def run(project: Project, physicians: int, label: Callable[..., int], rng: random.Random) -> None:
    """`label(completion_id, criterion, physician=n)` says what the n-th simulated physician answers."""
    plan = StudyPlan(name="Simulated physicians", repeat_share=REPEAT_SHARE, seed=2)
    study = opening.open_study(project, plan)
    raters = [project.raters.create(kind=Rater.Kind.PHYSICIAN, name=f"simulated-{n + 1}") for n in range(physicians)]
    items = defaultdict(list)
    on_project = Item.objects.filter(response__run__project=project).order_by("pk")
    for response, pk, completion_id, criterion in on_project.values_list(
        "response", "pk", "response__completion_id", "criterion__text"
    ):
        items[response].append((pk, completion_id, criterion))

    work = []
    for case in study.cases.order_by("position"):
        for n in rng.sample(range(physicians), study.per_response):
            for purpose in [Purpose.GRADING, Purpose.REPEAT][: 1 + (rng.random() < REPEAT_SHARE)]:
                when = timezone.now() - timedelta(hours=rng.uniform(1, 120))
                assignment = Assignment(
                    case=case,
                    rater=raters[n],
                    response_id=case.response_id,
                    purpose=purpose,
                    state=Assignment.State.SUBMITTED,
                    expires=when,
                    submitted=when,
                    active_seconds=len(items[case.response_id]) * rng.uniform(6, 20),
                )
                work.append((assignment, n))
    Assignment.objects.bulk_create(assignment for assignment, _ in work)
    Judgment.objects.bulk_create(
        Judgment(
            item_id=pk,
            rater=raters[n],
            assignment=assignment,
            outcome=int(label(completion_id, criterion, physician=n)),
        )
        for assignment, n in work
        for pk, completion_id, criterion in items[assignment.response_id]
    )
    study.cases.update(open_slots=0)
    study.is_open = False
    study.save()
    Rater.bump_revision(rater.pk for rater in raters)
