"""What a report reads once, or finds worked out. The raters are simulated."""

from grading import warming
from grading.analysis import labelled
from grading.analysis.labelled import LabelFilters
from grading.stats import score_agreement
from grading.stats.arrays import MISSING
from tests.support import rows


def graded(load, bring, verdicts_on=(0, 1)):
    load([rows.answered(n) for n in range(2)], "--run", "run")
    said = [f"r{n},Criterion {n}.0,simulated-{who},yes" for n in range(2) for who in "ab"]
    bring("\n".join(["completion_id,criterion,physician,label", *said]))
    load([row for n in verdicts_on for row in rows.verdicts(n, True, True, False)], "--grader", "g")


def test_after_warming_no_agreement_page_loads_labels(project, load, bring, reader, admin, monkeypatch):
    warming.warm_agreement(project)  # with nothing to report
    graded(load, bring)
    project.refresh_from_db()
    warming.warm_agreement(project)
    monkeypatch.delattr(labelled, "load")
    for page in "", "physicians/", "graders/", "blind-spots/":
        assert "4 labels on 2 items" in reader.text(page)
        assert "4 labels on 2 items" in admin.get(f"/projects/p/agreement/{page}").text


def test_kept_verdicts_give_way_to_new_ones(project, load, bring):
    graded(load, bring, verdicts_on=[0])
    items, grader = labelled.load(project, LabelFilters()), project.raters.get(name="g")
    assert items.verdicts(grader).tolist() == [1, MISSING]
    load(rows.verdicts(1, False, True, False), "--grader", "g")
    assert items.verdicts(grader).tolist() == [1, 0]


def test_the_replacement_page_compares_scores_only_in_their_open_fold(load, bring, reader, monkeypatch):
    graded(load, bring)
    load(rows.verdicts(0, False, True, False), "--grader", "new")
    asked = {"grader": "g", "with": "new"}
    found = reader.table("scores", "replace/", **asked)
    assert [(row["Grader"], row["Responses"], row["Bias"]) for row in found] == [("g", 2, 0), ("new", 1, -1)]
    assert "Each on the responses that it has graded" in reader.text("replace/", section="scores", **asked)
    monkeypatch.delattr(score_agreement, "compare")
    assert "Agreement on scores" in reader.text("replace/", **asked)
