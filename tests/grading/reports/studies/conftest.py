import pytest
from django.utils import timezone

from reviews.models import Assignment, Case, Judgment, Rater, Study
from tests.support import rows
from tests.support.curation import fields_of
from tests.support.desk import desk  # noqa: F401

NEW = "/projects/p/studies/new/?question="


@pytest.fixture
def graded(project, load):
    """So many responses of one run, whose criteria the grader finds met on every other one."""

    def add(count):
        load([rows.answered(n) for n in range(count)], "--run", "run")
        load([v for n in range(count) for v in rows.verdicts(n, n % 2 == 0, n % 2 == 0, False)], "--grader", "g")

    return add


@pytest.fixture
def physicians(join):
    return [join(name).member for name in ("a", "b")]


@pytest.fixture
def label(physicians):
    """Simulated physicians finish the next so many cases. `level(number, run, physician)` gives their answers."""

    def finish(count, level, seconds=0):
        study = Study.objects.latest("pk")
        for case in study.cases.filter(open_slots__gt=0).select_related("response__run").order_by("position")[:count]:
            number = int(case.response.conversation.prompt_id[1:])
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
                    for item in case.items()
                )
            Case.objects.filter(pk=case.pk).update(open_slots=0)
        Rater.bump_revision([member.rater_id for member in physicians])

    return finish


@pytest.fixture
def plan(admin):
    """Send the form of a question, with these changes, and return the review or the refusal."""
    return lambda question, **changes: admin.post(NEW + question, fields_of(admin.get(NEW + question)) | changes)


@pytest.fixture
def opened(admin, plan):
    def confirm(question, **changes):
        url = admin.post(NEW + question, fields_of(plan(question, **changes)) | {"confirmed": ""}).url
        return Study.objects.latest("pk"), url

    return confirm
