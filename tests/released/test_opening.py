"""What each release stored must open in this one. To add a release: python -m tests.released.test_opening VERSION"""

import csv
import gzip
import io
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import empty_site, sites

HERE = Path(__file__).parent
DATABASE = "data/healthbench.sqlite3"
MIGRATED_FIELDS = """
from grading.jobs import specs
from grading.models import Job
from reviews.models import Project, Rater
print(Project.objects.get().grader, *sorted({type(specs.of(job)).__name__ for job in Job.objects.all()}))
print(*(f"{one.name}:{one.method}:{one.repeat_of or ''}" for one in Rater.objects.graders().order_by("name")))
"""
# Follow-up windows go on closing, so a later clock would count more encounters.
TRIAL_REPORT_WHEN_STORED = """
from unittest import mock
from django.core.management import call_command
from grading.trials.models import Encounter
with mock.patch("time.time", return_value=Encounter.objects.latest("updated").updated):
    call_command("trial_report", project="demo", format="json")
"""


def readings(site):
    def run(*args):
        return site.run(*args, "--project", "demo").stdout

    graded = "--grader", "model-labelled", "--format", "json"
    agreement, scores = json.loads(run("agreement", *graded)), json.loads(run("scores", "--run", "thorough", *graded))
    outcomes = json.loads(site.run("shell", "--no-imports", "-c", TRIAL_REPORT_WHEN_STORED).stdout)["outcomes"]
    return {
        **{name: agreement[name] for name in ("items", "labels", "grader_macro_f1", "physician_macro_f1")},
        **{name: scores[name] for name in ("score", "responses")},
        **{f"encounters with {name}": outcome["n"] for name, outcome in outcomes.items()},
        "conversations": len(run("export_data", "--kind", "eval").splitlines()),
        "judgments": len(list(csv.DictReader(io.StringIO(run("export_data", "--kind", "history"))))),
    }


@pytest.mark.parametrize("stored", sorted(HERE.glob("*.sqlite3.gz")), ids=lambda path: path.name)
def test_a_released_database_opens_with_the_same_figures(stored):
    with sites.temporary_site() as site:
        (site.folder / DATABASE).parent.mkdir()
        (site.folder / DATABASE).write_bytes(gzip.decompress(stored.read_bytes()))
        expected = json.loads(stored.with_suffix("").with_suffix(".json").read_text())
        assert readings(site) == pytest.approx(expected)


def test_a_released_backup_opens_with_the_same_figures_and_todays_rules(site):
    """Made-up rows: a dataset with the canary and one without, a sheet of labels, graders, jobs and a trial."""
    site.run("restore", HERE / "0.1.0.zip")

    def read(*args):
        return json.loads(site.run(*args, "--project", "p", "--format", "json").stdout)

    agreement = read("agreement", "--grader", "vote")
    figures = [agreement[name] for name in ("labels", "grader_macro_f1", "physician_macro_f1")]
    assert figures == pytest.approx([24, 0.294118, 0.485714], abs=1e-6)
    published, own = (read("scores", "--run", run, "--grader", "imported") for run in ("published", "own"))
    assert (published["score"], published["length_adjusted"]["penalty"]) == (0.6875, 0.0299)
    assert own["length_adjusted"] is None
    assert "Simulated A" not in site.run("export_data", "--project", "p", "--kind", "labels").stdout
    assert read("trial_report")["outcomes"]["readmitted"]["n"] == 20
    assert site.run("shell", "--no-imports", "-c", MIGRATED_FIELDS).stdout.splitlines() == [
        "judge AnswerSpec GradeSpec",
        "imported:: judge:model: judge#2:model:judge judge#3:model:judge vote:panel:",
    ]


def test_a_released_database_is_backed_up_as_it_is_and_that_backup_opens(tmp_path):
    backup = tmp_path / "before.zip"
    with sites.temporary_site() as site:
        (site.folder / DATABASE).parent.mkdir()
        (site.folder / DATABASE).write_bytes(gzip.decompress((HERE / "0.1.0.sqlite3.gz").read_bytes()))

        def schema():
            with closing(sqlite3.connect(site.folder / DATABASE)) as database:
                return database.execute("SELECT sql FROM sqlite_master").fetchall()

        before = schema()
        site.run("backup", backup)
        assert schema() == before
    with sites.temporary_site(like=empty_site.get()) as site:
        site.run("restore", backup)
        history = site.run("export_data", "--project", "demo", "--kind", "history").stdout
    stored = json.loads((HERE / "0.1.0.json").read_text())
    assert len(list(csv.DictReader(io.StringIO(history)))) == stored["judgments"]


def store(version):
    with sites.temporary_site() as site:
        site.serve(with_demo=True)
        site.kill(site.server)
        (HERE / f"{version}.json").write_text(json.dumps(readings(site), indent=2) + "\n")
        with closing(sqlite3.connect(site.folder / DATABASE)) as database:
            database.execute("VACUUM INTO ?", [str(site.folder / "copy")])
        (HERE / f"{version}.sqlite3.gz").write_bytes(gzip.compress((site.folder / "copy").read_bytes()))


if __name__ == "__main__":
    store(sys.argv[1])
