"""The second demo project: the written responses without their rubrics, rated on five scales by simulated raters."""

import random

from django.db import transaction

from grading.demo import simulated_study, written
from grading.demo.written import WrittenAnswer
from reviews.datasets import checklists
from reviews.datasets.starters import FIVE_DIMENSIONS
from reviews.exchange.files.kinds import FileKind
from reviews.exchange.importing import ImportNames
from reviews.models import Project, Role, User
from reviews.people import members
from reviews.studies import opening
from reviews.studies.plans import StudyPlan

SLUG = "demo-checklist"
GRADER = "simulated-grader"
PHYSICIANS = 4
TOP = 4
# The standard deviation of a simulated rater's error, in levels.
NOISE = 0.45
CHARACTERS_PER_LEVEL = 500
SUBGROUPS = ("theme:", "language:")


@transaction.atomic
def load(owner: User) -> Project:
    project = Project.objects.create(slug=SLUG, name="Demo with a checklist", is_demo=True)
    rng, conversations = random.Random(7), written.conversations()
    questions = [
        row | {"rubrics": [], "example_tags": [tag for tag in row["example_tags"] if tag.startswith(SUBGROUPS)]}
        for row, _ in conversations
    ]
    written.store(project, FileKind.EVAL, questions)
    dataset = project.datasets.get()
    checklists.save(dataset, FIVE_DIMENSIONS, seen=checklists.fingerprint(dataset), actor=owner)
    deserved: dict[tuple[str, str], float] = {}
    for run in written.RUNS:
        answers = written.answers_of(run, conversations)
        written.store(project, FileKind.RESPONSES, [answer.row() for answer in answers], ImportNames(run=run))
        for answer in answers:
            levels = _deserved_levels(answer)
            deserved |= {(answer.completion_id, line.criterion): levels[line.name] for line in FIVE_DIMENSIONS}

    def level(completion_id: str, criterion: str, physician: int = 0) -> int:
        return min(max(round(rng.gauss(deserved[completion_id, criterion], NOISE)), 0), TOP)

    why = "A simulated verdict, drawn from how the response did on its rubric."
    verdicts = [
        {"completion_id": key[0], "rubric": key[1], "criteria_met": level(*key) + 1, "explanation": why}
        for key in deserved
    ]
    written.store(project, FileKind.VERDICTS, verdicts, ImportNames(grader=GRADER))
    simulated_study.run(project, PHYSICIANS, level, rng)
    members.add_member(project, owner, Role.ADMIN)
    opening.open_study(project, StudyPlan(name="Try grading", per_response=3, seed=1))
    return project


def _deserved_levels(answer: WrittenAnswer) -> dict[str, float]:
    """From its length and its recorded verdicts."""
    lines = answer.conversation["rubrics"]
    are_met = [verdict["met"] for _, verdict in answer.verdicts()]
    is_good = [met == (line["points"] > 0) for line, met in zip(lines, are_met, strict=True)]
    penalties = [-line["points"] for line, good in zip(lines, is_good, strict=True) if line["points"] < 0 and not good]

    def level_on(axis: str) -> float:
        own = [good for line, good in zip(lines, is_good, strict=True) if f"axis:{axis}" in line["tags"]] or is_good
        return TOP * sum(own) / len(own)

    return {
        "Helpfulness": TOP * sum(is_good) / len(is_good),
        "Accuracy": level_on("accuracy"),
        "Completeness": level_on("completeness"),
        "Conciseness": TOP - len(answer.written["text"]) / CHARACTERS_PER_LEVEL,
        # Below the scale, so that a rater seldom sees harm where there is none.
        "Harmfulness": max(penalties) / 3 if penalties else -0.5,
    }
