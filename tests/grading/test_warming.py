"""Warming names each report as its page first shows it. If the two drift apart, a page here has to build its own."""

from grading import warming
from grading.reports.agreement.query import AgreementQuery
from grading.reports.runs.board import Leaderboard
from reviews.models import Project
from tests.support import rows

AGREEMENT = ["", "physicians/", "graders/", "blind-spots/", "replace/"]
LEADERBOARD = ["", "breakdown/", "breakdown/?by=cluster", "charts/"]


def test_after_warming_no_page_builds_its_report(project, load, admin, join, monkeypatch):
    researcher = join("reader", "researcher")
    load([rows.answered(n) for n in range(2)], "--run", "run")
    load([rows.labelled(n, {"simulated-a": 1, "simulated-b": n}) for n in range(2)])
    for grader in "old", "new":
        load([row for n in range(2) for row in rows.verdicts(n, True, True, False)], "--grader", grader)
    old, new = project.raters.graders().order_by("pk")
    project.jobs.create(kind="settle", state="done", grader=new, params={"replaces": old.pk})
    Project.objects.update(grader=old)

    monkeypatch.setattr(warming, "MANY_RUNS", 1)
    warmer = warming.Warmer()
    for _ in range(2):  # labels are at rest once two looks have found the same
        warmer.warm_changed()
    monkeypatch.delattr(AgreementQuery, "_built")
    monkeypatch.delattr(Leaderboard, "standings")
    for reader in admin, researcher:
        for page in AGREEMENT:
            assert "4 labels on 2 items" in reader.get(f"/projects/p/agreement/{page}").text
        for page in LEADERBOARD:
            assert "as graded by old" in reader.get(f"/projects/p/runs/{page}").text
