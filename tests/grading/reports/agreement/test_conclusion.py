"""What a conclusion may rest on: more than guessing, and an interval that holds for how it was looked at."""

import re

import pytest

from tests.support import rows
from tests.support.desk import finish_cases
from tests.support.model_server import verdict


def said(number, _run, physician):
    """Two simulated physicians, who differ on one response in five."""
    return int((number % 2 == 0) ^ (physician == 1 and number % 5 == 0))


@pytest.fixture
def graded(project, load):
    def add(numbers):
        load([rows.answered(n) for n in numbers], "--run", "run")
        load([v for n in numbers for v in rows.verdicts(n, n % 2 == 0)], "--grader", "g")

    add(range(60))
    return add


@pytest.fixture
def label(project, join):
    physicians = [join(name).member for name in ("ann", "bob")]
    return lambda count: finish_cases(project.studies.earliest("pk"), physicians, count, said)


def width(reader):
    low, high = reader.data()["matched"]["interval"]
    return high - low


def test_a_grader_within_the_margin_but_no_better_than_guessing_does_not_match(labels, load, reader):
    labels(["yy", "yn", "ny", "nn"] * 500, rubric="Is kind.")
    load([{"completion_id": f"r{n}", "rubric": "Is kind.", "criteria_met": n % 8 < 4} for n in range(2000)])
    found = reader.data()
    assert (found["matched"]["interval"][0] > -0.05, found["matched"]["conclusion"]) == (True, "unclear")
    assert [row["Physicians agree"] for row in found["tables"]["to_mend"]] == [0.5]
    assert "these criteria cannot validate any grader yet" in reader.text()


def test_only_a_completed_study_that_never_grew_gets_the_ordinary_interval(graded, label, study, reader):
    study(0, criteria="consensus")
    label(59)
    watching = width(reader)
    assert "Since labels are still being added" in reader.text()
    label(1)
    assert not reader.data()["matched"]["holds_at_any_time"]
    assert watching > 1.5 * width(reader)
    graded([60])
    study(0, criteria="consensus")
    label(1)
    assert "Since the study was extended" in reader.text()
    assert width(reader) == pytest.approx(watching, rel=0.1)


def test_a_study_that_is_closed_early_keeps_the_wider_interval(graded, label, study, reader, admin):
    opened = study(0, criteria="consensus")
    label(55)
    reader.text()
    admin.post(f"/projects/p/studies/{opened.pk}/open/", {"open": "no"})
    assert "Since the study was closed before its end" in reader.text()
    assert "Any-time interval" in reader.text()


def test_grading_that_stops_short_of_the_labelled_items_gets_the_wider_interval(sixty, model_server, command, reader):
    model_server.answer = lambda _: verdict(True)
    command("grade", "--project", "p", "--grader", "model", "--model", "m", "--labelled", "--limit", 55)
    assert reader.data(grader="model")["matched"]["holds_at_any_time"]
    command("grade", "--project", "p", "--grader", "model", "--labelled")
    assert not reader.data(grader="model")["matched"]["holds_at_any_time"]


def test_methods_name_only_the_sources_of_the_labels_in_the_figure(sixty, load, study, desk, reader):
    load([rows.answered(100)], "--run", "run")
    study(0, run="run")
    desk("ann").grade()
    methods = reader.text().partition('id="section-methods"')[2]
    assert "The labels were collected elsewhere and imported" in methods
    assert "blind mode" not in methods


@pytest.mark.parametrize("page", ["", "physicians/", "graders/", "blind-spots/"])
def test_perfect_agreement_prints_no_interval_without_a_width(labels, verdicts, reader, page):
    labels(["yyy", "nnn"] * 40)
    verdicts("yn" * 40)
    spans = re.findall(r"([−+]?[\d.]+%?) to ([−+]?\d[\d.]*\d%?)", reader.text(page))
    assert spans
    assert [(low, high) for low, high in spans if low == high] == []
