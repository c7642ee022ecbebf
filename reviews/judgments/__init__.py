"""Which judgments count."""

from collections.abc import Iterable, Mapping

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, Q, QuerySet

from reviews.core import bulk
from reviews.judgments import set_aside
from reviews.models import (
    IS_DECIDED,
    Assignment,
    Criteria,
    Flag,
    Item,
    Judgment,
    Mode,
    Outcome,
    Project,
    Purpose,
    Rater,
    Run,
    SetAside,
    Study,
    StudyQuestion,
)

WHOLE_RUBRIC = (Criteria.ALL, Criteria.SCORED)


def verdicts(grader: Rater | int) -> QuerySet[Judgment]:
    return Judgment.objects.filter(IS_DECIDED, rater=grader, assignment=None)


def is_on(items: QuerySet[Item]) -> Q:
    """Of a judgment. The range keeps the database from reading through every other run's."""
    # For the least of a bare id, PostgreSQL may go up the whole table until it meets one of these items.
    pk = F("pk") + 0
    ends = items.aggregate(first=Min(pk, default=0), last=Max(pk, default=0))
    return Q(item__gte=ends["first"], item__lte=ends["last"], item__in=items)


def is_on_run(run: Run) -> Q:
    return is_on(Item.objects.filter(response__run=run))


@transaction.atomic
def add_verdicts(by_grader: Mapping[int, Mapping[int, tuple[int, str]]], source: int | None = None) -> None:
    """Store outcomes and explanations, by grader id and item id. An item's first verdict stands.

    One that arrives after its item was deleted, or its conversation withheld, is dropped.
    """
    given = {grader: by_item for grader, by_item in by_grader.items() if by_item}
    Rater.bump_revision(given)  # which also makes these graders' other writers wait
    items = Item.objects.filter(pk__among=set().union(*given.values()))
    flagged = Flag.objects.withholding().values("conversation")
    runs = dict(items.exclude(response__conversation__in=flagged).values_list("pk", "response__run"))
    for grader, by_item in given.items():
        judged = Judgment.objects.filter(rater=grader, assignment=None, item__among=by_item)
        new = runs.keys() - bulk.ids_of(judged, "item")
        rows = ((item, grader, int(outcome), note, source) for item, (outcome, note) in by_item.items() if item in new)
        bulk.insert(Judgment, ["item_id", "rater_id", "outcome", "note", "source_id"], rows)
    Run.bump_revision(runs.values())


def ties(project: Project) -> QuerySet[Judgment]:
    """Where a panel's vote was even, which is stored as "can't judge" and is no verdict."""
    graders = project.raters.graders()
    return Judgment.objects.filter(rater__in=graders, assignment=None, outcome=Outcome.CANNOT_JUDGE)


def imported_labels(project: Project, *, with_set_aside: bool = False) -> QuerySet[Judgment]:
    physicians = project.raters.physicians().filter(member=None)
    labels = Judgment.objects.filter(rater__in=physicians, assignment=None)
    in_force = [] if with_set_aside else list(project.set_asides.in_force())
    return labels.exclude(set_aside.imported_labels(in_force)) if in_force else labels


def submitted(
    project: Project, purpose: Purpose = Purpose.GRADING, *, with_set_aside: bool = False
) -> QuerySet[Assignment]:
    states = [Assignment.State.SUBMITTED, *([Assignment.State.SET_ASIDE] if with_set_aside else [])]
    return Assignment.objects.filter(case__study__project=project, purpose=purpose, state__in=states)


def has_labels(project: Project) -> bool:
    """Whether or not they count."""
    imported = project.raters.physicians().filter(member=None).with_unassigned_judgments()
    return submitted(project, with_set_aside=True).exists() or imported.exists()


def final_answers(assignments: QuerySet[Assignment], *, independent: bool = True) -> QuerySet[Judgment]:
    """The last answer to each item of these assignments or, if `independent`, the last before exposure."""
    answers = Judgment.objects.filter(is_independent=True) if independent else Judgment.objects.all()
    later = answers.filter(assignment=OuterRef("assignment"), item=OuterRef("item"), pk__gt=OuterRef("pk"))
    return answers.filter(~Exists(later), assignment__in=assignments, assignment__isnull=False)


def counting_studies(project: Project) -> QuerySet[Study]:
    return project.studies.filter(
        selection__in=[Study.Selection.ALL, Study.Selection.RANDOM], mode__in=[Mode.BLIND, Mode.COMPARE]
    )


def uniform_studies(project: Project) -> QuerySet[Study]:
    """Those of whole rubrics whose labels count, and whose choice among a run's responses was left to chance."""
    whole = counting_studies(project).filter(criteria__in=WHOLE_RUBRIC).exclude(question=StudyQuestion.BETTER)
    return whole.filter(plan__theme="", plan__language="", plan__tag="", plan__search="")


def counting_assignments(project: Project, *, with_set_aside: bool = False) -> QuerySet[Assignment]:
    return submitted(project, with_set_aside=with_set_aside).filter(case__study__in=counting_studies(project))


def counting_labels(project: Project, *, with_set_aside: bool = False) -> list[QuerySet[Judgment]]:
    """The labels that enter agreement figures: those imported, and those given here.

    Two queries, because each has an index of its own and their union has none.
    """
    given = final_answers(counting_assignments(project, with_set_aside=with_set_aside))
    return [imported_labels(project, with_set_aside=with_set_aside), given.filter(IS_DECIDED)]


def by(rater: Rater) -> list[QuerySet[Judgment]]:
    """What scores rest on: a grader's verdicts, or the physicians' labels that count."""
    if rater.is_physicians:
        return counting_labels(rater.project, with_set_aside=rater.has_set_aside)
    return [verdicts(rater)]


def labelled_items(project: Project, response_ids: Iterable[int]) -> set[int]:
    on_them = Item.objects.filter(response__in=response_ids)
    imported, given = (labels.filter(item__in=on_them) for labels in counting_labels(project))
    return {*imported.values_list("item", flat=True), *given.values_list("item", flat=True)}


def adjudications(project: Project, *, with_set_aside: bool = False) -> QuerySet[Judgment]:
    assignments = submitted(project, Purpose.ADJUDICATION, with_set_aside=with_set_aside)
    return final_answers(assignments, independent=False).filter(IS_DECIDED)


def count_covered(one: SetAside) -> int:
    """How many labels it keeps from counting."""
    project = one.project
    given = final_answers(
        submitted(project, with_set_aside=True).filter(set_aside.assignments([one])), independent=False
    )
    imported = imported_labels(project, with_set_aside=True).filter(set_aside.imported_labels([one]))
    return given.filter(IS_DECIDED).count() + imported.count()
