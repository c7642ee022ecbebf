"""The demo project: model-written conversations and verdicts, with simulated raters."""

import random
from datetime import date

from django.db import transaction

from grading.demo import simulated_study, written
from grading.demo.written import RUNS, Written, WrittenAnswer
from grading.trials import simulation
from reviews.exchange import importing
from reviews.exchange.files.kinds import FileKind
from reviews.models import Mode, Project, Role, Run, User
from reviews.people import members
from reviews.studies import opening
from reviews.studies.plans import StudyPlan

SLUG = "demo"
PRICES = {"thorough": 0.012, "brisk": 0.002, "careless": 0.0004}  # made up
RECORDED = "model-labelled"
# How often each simulated physician departs from the recorded verdict on an item that is not a close call.
SLIP_RATES = [0.03, 0.04, 0.05, 0.06, 0.08, 0.12]
CLOSE_CALL_RATE = 0.4
# How often the simulated mixture draws each written run's response as a sample.
MIXTURE = {"thorough": 6, "brisk": 3, "careless": 1}
MIXTURE_SAMPLES = 4


@transaction.atomic
def load(owner: User) -> Project:
    project = Project.objects.create(slug=SLUG, name="Demo", is_demo=True)
    rng, conversations = random.Random(7), written.conversations()
    written.store(project, FileKind.EVAL, [row for row, _ in conversations])
    answers = []
    for run, released in RUNS.items():
        own = written.answers_of(run, conversations)
        _add_run(project, run, own, released=released, family="demo", price=PRICES[run])
        answers += own
    _add_verdicts(project, answers, rng)
    _simulate_physicians(project, answers, rng)
    simulation.add_to_demo(project)
    members.add_member(project, owner, Role.ADMIN)
    opening.open_study(project, StudyPlan(name="Try grading", mode=Mode.COMPARE.value, per_response=3, seed=1))
    # These repeat the written responses, so they come after the studies, which must hold each only once.
    copies = _simulate_repeats(project, conversations, rng) + _simulate_writing(project, conversations, rng)
    _add_verdicts(project, copies, rng)
    return project


def _add_run(project: Project, name: str, answers: list[WrittenAnswer], **details: object) -> Run:
    written.store(project, FileKind.RESPONSES, [answer.row() for answer in answers], importing.ImportNames(run=name))
    project.runs.filter(name=name).update(**details)
    return project.runs.get(name=name)


def _add_verdicts(project: Project, answers: list[WrittenAnswer], rng: random.Random) -> None:
    recorded = [
        {"completion_id": answer.completion_id, "rubric": criterion, "criteria_met": v["met"], "explanation": v["why"]}
        for answer in answers
        for criterion, v in answer.verdicts()
    ]
    why = "A simulated verdict: the recorded one, often turned to “met”."
    lenient = [
        row | {"criteria_met": row["criteria_met"] or rng.random() < 0.5, "explanation": why} for row in recorded
    ]
    written.store(project, FileKind.VERDICTS, recorded, importing.ImportNames(grader=RECORDED))
    written.store(project, FileKind.VERDICTS, lenient, importing.ImportNames(grader="simulated-lenient"))


def _simulate_physicians(project: Project, answers: list[WrittenAnswer], rng: random.Random) -> None:
    recorded = {(a.completion_id, criterion): verdict for a in answers for criterion, verdict in a.verdicts()}

    def label(completion_id: str, criterion: str, physician: int) -> bool:
        verdict = recorded[completion_id, criterion]
        departs = rng.random() < (CLOSE_CALL_RATE if verdict.get("close") else SLIP_RATES[physician])
        return bool(verdict["met"]) != departs

    simulated_study.run(project, len(SLIP_RATES), label, rng)


def _simulate_repeats(project: Project, conversations: Written, rng: random.Random) -> list[WrittenAnswer]:
    """A system that is good on most days, for worst-at-k and the run-to-run spread."""
    answers = [
        WrittenAnswer(f"{row['prompt_id']}/mixture-{n}", row, responses[run])
        for row, responses in conversations
        for n, run in enumerate(rng.choices(list(MIXTURE), list(MIXTURE.values()), k=MIXTURE_SAMPLES), 1)
    ]
    price = sum(PRICES[run] * weight for run, weight in MIXTURE.items()) / sum(MIXTURE.values())
    _add_run(project, "simulated-mixture", answers, released=date(2026, 6, 1), family="demo", price=price)
    return answers


def _simulate_writing(project: Project, conversations: Written, rng: random.Random) -> list[WrittenAnswer]:
    """For the baselines: shown the brisk response, simulated physicians keep it or hand in another written one."""
    answers = [
        WrittenAnswer(f"{row['prompt_id']}/physician", row, responses[rng.choice(["thorough", "thorough", "brisk"])])
        for row, responses in rng.sample(conversations, len(conversations) // 2)
    ]
    run = _add_run(project, "simulated-physicians", answers, by_physicians=True)
    run.started_from.add(project.runs.get(name="brisk"))
    return answers
