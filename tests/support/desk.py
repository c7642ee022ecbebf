"""A physician's screen without a browser: the requests that its scripts send, through Django's test client."""

import secrets

import pytest
from django.utils import timezone

from reviews import judgments
from reviews.models import Assignment, Judgment, Rater, Response
from reviews.studies import opening
from tests.support import rows
from tests.support.simulated_physician import Case

OUTCOMES = {"n": 0, "y": 1, "u": 100, "-": 101} | {str(value): value - 1 for value in range(1, 10)}


class Desk:
    def __init__(self, client):
        self.client, self.member = client, client.member
        self.url = f"/projects/{self.member.project.slug}/review/"

    def post(self, path, **message):
        message = {"member": self.member.pk} | message
        return self.client.post(self.url + path, message, "application/json", headers={"Accept": "application/json"})

    def page(self, path=""):
        return self.client.get(self.url + path).text

    def take(self, *holding):
        self.html = self.post("next/", holding=[case.assignment for case in holding]).json()["html"]
        return self.html and Case.parse(self.html)

    def act(self, case, kind, keys="", note="", waits=True, level=None, **more):
        """`keys` answers the criteria in order, as y, n and u do; a dash takes an answer back.

        A digit is a level of a scale, and `level` answers every scale.
        """
        answers = [{"item": i, "outcome": OUTCOMES[k], "note": note} for i, k in zip(case.items, keys, strict=False)]
        if level:
            answers = [answer for answer in answers if answer["item"] not in case.on_scales]
            answers += [{"item": item, "outcome": level - 1} for item in case.on_scales]
        action = {"id": secrets.token_hex(4), "assignment": case.assignment, "kind": kind, "answers": answers}
        action |= {"note": note} | more
        return self.post("sync/", actions=[action], comparing=case.assignment if waits else None).json()[action["id"]]

    def grade(self, keys="yyy", **more):
        case = self.take()
        assert self.act(case, "submit", keys, **more)["error"] == ""
        return case

    def grade_all(self, keys="yyy", **more):
        """The completion ids of everything that the queue gives."""
        done = []
        while case := self.take():
            assert self.act(case, "submit", keys, **more)["error"] == ""
            done.append(name_of(case))
        return done


def finish_cases(study, physicians, count, level, seconds=0):
    """The next so many, far quicker than at a desk. `level(number, run, physician)` gives the simulated answers."""
    waiting = study.cases.filter(open_slots__gt=0).select_related("response__run", "response__conversation")
    for case in waiting.order_by("position")[:count]:
        number, items = int(case.response.conversation.prompt_id[1:]), list(case.items())
        for n, member in enumerate(physicians[: study.per_response]):
            own = {"rater_id": member.rater_id}
            assignment = Assignment.objects.create(
                case=case,
                response=case.response,
                purpose="grading",
                state="submitted",
                active_seconds=seconds,
                submitted=timezone.now(),
                expires=timezone.now(),
                **own,
            )
            outcome = level(number, case.response.run.name, n)
            Judgment.objects.bulk_create(
                Judgment(assignment=assignment, item=item, outcome=outcome, is_independent=True, **own)
                for item in items
            )
        study.cases.filter(pk=case.pk).update(open_slots=0)
    Rater.bump_revision([member.rater_id for member in physicians])


def name_of(case):
    return Response.objects.get(pk=case.response).completion_id


def counted(project):
    """The outcomes of the labels that count, by rater and item."""
    found = [
        row for labels in judgments.counting_labels(project) for row in labels.values_list("rater", "item", "outcome")
    ]
    return "".join("ny"[outcome] for _, _, outcome in sorted(found))


@pytest.fixture
def desk(join):
    return lambda name, role="physician": Desk(join(name, role))


@pytest.fixture
def study(project, load):
    """Open a study of so many responses, on each of which a grader says yes, yes, no."""

    def make(count=1, **plan):
        if count:
            load([rows.answered(n) for n in range(count)], "--run", "run")
            load([v for n in range(count) for v in rows.verdicts(n, True, True, False)], "--grader", "grader")
        return opening.open_study(project, opening.StudyPlan(**{"mode": "blind", "seed": 1} | plan))

    return make
