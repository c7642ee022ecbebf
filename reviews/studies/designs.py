"""From a question to the plan that answers it."""

from dataclasses import replace
from typing import Any

from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.datasets import checklists, names, versions
from reviews.judgments import graders
from reviews.models import Criteria, Criterion, Item, Project, RubricItem, Run, StudyQuestion
from reviews.studies.plans import TRUSTED_ON, StudyPlan


def plan_for(project: Project, given: dict[str, Any]) -> StudyPlan:
    """`given` has the plan's fields that someone chose. The question sets the rest."""
    question = given.get("question")
    for name, asked_by in {"margin": StudyQuestion.BETTER, "width": StudyQuestion.SCORE}.items():
        if name in given and question != asked_by:
            raise UserError(f"Only the question “{asked_by.label}” has a {name} of its own.", about="question")
    if question == StudyQuestion.TRUST:
        return _of_trust(project, given)
    if question == StudyQuestion.BETTER:
        return _of_better(project, given)
    return _of_score(project, given) if question == StudyQuestion.SCORE else StudyPlan(**given)


def kinds_of_criteria(project: Project) -> list[Criteria]:
    """Those that a grader can be tested on here, the usual one first."""
    items = Item.objects.filter(response__run__project=project)
    # Finding that no item is of a kind means reading them all.
    has_checklist = RubricItem.objects.filter(dataset__project=project).exists()
    possible = (kind for kind in TRUSTED_ON if has_checklist or kind != Criteria.CHECKLIST)
    return [kind for kind in possible if items.filter(kind.of_items).exists()]


def _of_trust(project: Project, given: dict[str, Any]) -> StudyPlan:
    grader = graders.required_by_script(project, given.get("grader"))
    criteria = given.get("criteria") or next(iter(kinds_of_criteria(project)), Criteria.CONSENSUS).value
    return replace(StudyPlan(**given), grader=grader.exact, criteria=criteria)


def _of_better(project: Project, given: dict[str, Any]) -> StudyPlan:
    if not (given.get("run") and given.get("against")):
        raise UserError("Name the two runs to compare.", about="against" if given.get("run") else "run")
    run, other = (names.run(project, given[name], scored=True) for name in ("run", "against"))
    wanted = {run.dataset_id, other.dataset_id}
    if not any(wanted <= {one.pk, *versions.containing(one)} for one in project.datasets.all()):
        raise UserError(f"“{run}” and “{other}” were not given the same conversations and criteria.", about="against")
    plan = replace(_with_one_physician(given), by_question=True, grader="")
    if not plan.criterion and _has_points(run):
        return replace(plan, criteria=Criteria.SCORED.value)
    on_checklist = list(RubricItem.objects.filter(dataset=run.dataset_id).values_list("criterion", flat=True))
    if not plan.criterion and len(on_checklist) != 1:
        raise UserError("These runs have no score, so name the criterion to compare them on.", about="criterion")
    return replace(plan, criteria=Criteria.CHECKLIST.value, criterion=plan.criterion or on_checklist[0])


def _with_one_physician(given: dict[str, Any]) -> StudyPlan:
    """A second physician on a response tells less than a first on another."""
    return replace(StudyPlan(per_response=1, criteria=Criteria.SCORED.value), **given)


def _of_score(project: Project, given: dict[str, Any]) -> StudyPlan:
    run = names.run(project, given.get("run"), scored=True)
    if not _has_points(run):
        raise UserError(f"The criteria of “{run}” have no points, so it has no score.", about="run")
    graded_by = graders.on_run(run)
    grader = graders.meant_by_script(project, given.get("grader"), graded_by)
    helps = grader and (given.get("grader") or grader in graded_by)
    return replace(
        _with_one_physician(given), run=run.name, grader=grader.exact if grader and helps else "", extends_sample=True
    )


def _has_points(run: Run) -> bool:
    return Item.objects.filter(response__run=run, rubric_item__points__gt=0).exists()


def checklist_criteria(project: Project) -> dict[int, str]:
    """By id, the names of those that two runs can be compared on."""
    lines = RubricItem.objects.filter(dataset__in=project.runs.scored().values("dataset"))
    found = Criterion.objects.filter(pk__among=bulk.ids_of(lines, "criterion"))
    return checklists.distinct_names(project, list(found.order_by("pk")))


def criterion_named(project: Project, name: str) -> int:
    known = checklist_criteria(project)
    fitting = [pk for pk, own in known.items() if own.casefold() == name.casefold()]
    return names.only(fitting, "criterion", name, list(known.values()))
