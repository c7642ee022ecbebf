import csv
import html
import io

import pytest

from tests.support import rows
from tests.support.desk import desk, study  # noqa: F401 - fixtures


class Reader:
    """A member who reads the agreement pages."""

    def __init__(self, client):
        self.client, self.member = client, client.member

    def get(self, page="", **query):
        reply = self.client.get(f"/projects/p/agreement/{page}", query)
        assert reply.status_code == 200
        return reply

    def text(self, page="", **query):
        return html.unescape(self.get(page, **query).text)

    def data(self, page="", **query):
        return self.get(page, format="json", **query).json()

    def table(self, key, page="", **query):
        return self.data(page, table=key, **query)

    def sheet(self, page="", **query):
        return list(csv.DictReader(io.StringIO(self.get(page, format="csv", **query).content.decode("utf-8-sig"))))


@pytest.fixture
def reader(join):
    return Reader(join("reader", "researcher"))


@pytest.fixture
def labels(project, load):
    """Import an item for each word, whose letters are the labels of simulated physicians a, b and so on."""

    def make(words, start=0, **more):
        said = [{f"simulated-{who}": k == "y" for who, k in zip("abcd", w, strict=False) if k != "-"} for w in words]
        load([rows.labelled(number, given, **more) for number, given in enumerate(said, start)])

    return make


@pytest.fixture
def verdicts(load):
    """A letter for each item of `labels`; a dash is no verdict."""

    def make(letters, grader="g"):
        given = [v for number, k in enumerate(letters) if k != "-" for v in rows.verdicts(number, k == "y")]
        load(given, "--grader", grader)

    return make


@pytest.fixture
def sixty(labels, verdicts):
    """Physicians disagree on a fifth of sixty items, and the grader g always says what physician a says."""
    labels(["yy", "nn", "yy", "nn", "yn"] * 12)
    verdicts("ynyny" * 12)
