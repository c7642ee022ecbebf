import pytest

from reviews.models import Study
from tests.support import rows
from tests.support.curation import fields_of
from tests.support.desk import desk, finish_cases  # noqa: F401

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
    return lambda count, level, seconds=0: finish_cases(Study.objects.latest("pk"), physicians, count, level, seconds)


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
