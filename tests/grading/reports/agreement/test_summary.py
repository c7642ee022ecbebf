import pytest
from django.core.management import CommandError

from grading.reports.agreement import wording
from grading.stats.bootstrap import Estimate
from grading.stats.matched import Matched
from reviews.models import Conversation, Item, Rater
from reviews.studies import opening
from tests.support import rows


def test_figures_equal_those_worked_out_by_hand(labels, verdicts, figures):
    labels(["yy", "yn", "nn", "yyn", "y", "nn"])
    verdicts("yynny-")
    found = figures("agreement")
    # Verdict against label: 4 both met, 3 neither, 3 apart. Physicians: 4, 4 and 6.
    assert found["grader_macro_f1"] == pytest.approx((8 / 11 + 6 / 9) / 2)
    assert found["physician_macro_f1"] == pytest.approx(8 / 14)
    # Without the last two items, the physicians have 4, 2 and 6, and the grader in their place 3, 4 and 5.
    assert found["matched"]["difference"] == pytest.approx((6 / 11 + 8 / 13) / 2 - (8 / 14 + 4 / 10) / 2)
    assert (found["items"], found["labels"], found["items_without_verdict"], found["matched"]["items"]) == (6, 12, 1, 4)
    assert found["matched"]["interval"] is None


def test_report_opens_with_its_answer_and_ends_with_its_methods(sixty, reader):
    page = reader.text()
    answer = "The grader g matches the physicians: its agreement with these 2 physicians is no more than 0.05 below"
    assert page.index(answer) < page.index("<figure>") < page.index("<table")
    assert "with 2 physicians on 60 items (one criterion on one response) from 60 conversations" in page
    assert "The grader's macro F1 was 0.899 and the physicians' 0.800, a difference of +0.099" in page


def test_a_poor_grader_falls_short(sixty, verdicts, reader):
    verdicts("yynny" * 12, "poor")
    assert "The grader poor falls short" in reader.text(grader="poor")


def test_an_unclear_report_asks_for_missing_verdicts_before_more_labels(sixty, verdicts, reader):
    verdicts("ynyny" * 4, "partial")
    page = reader.text(grader="partial")
    assert page.index("First get its verdicts on 40 more items") < page.index("more labels")


def result(interval, conclusion="unclear", more_labels=None, conversations=80):
    figures = Estimate(0.68), Estimate(0.7, (0.6, 0.8)), Estimate(-0.02, interval), Estimate(0.08, (0.02, 0.14))
    return Matched(*figures, conclusion, 90, conversations, 90, 90, 12, more_labels, watch=None)


def test_wording_says_no_more_than_the_figures_show():
    assert wording.conclusion("g", result((-0.04, -0.01), "matches"), 0.05).endswith("though measurably lower.")
    assert "measurably" not in wording.conclusion("g", result((-0.04, 0.01), "matches"), 0.05)
    assert wording.why_unclear(result((-0.1, 0.1), more_labels=1234), 0.05, 18).endswith(
        "about 1,200 more labels like these would settle it. At this project's pace that is 6.2 physician hours."
    )
    assert "may take more" in wording.why_unclear(result(None, more_labels=90, conversations=5), 0.05, None)
    assert wording.why_unclear(result(None), 0.05, None).startswith("There is no interval")


def test_singly_labelled_conversations_earn_physicians_no_interval(labels, figures):
    labels(["yn", "yy", "nn"] * 3 + ["y", "n"] * 10)
    assert [e["interval"] for e in figures("agreement")["measures"]["physicians"].values()] == [None] * 12


def test_with_one_physician_the_breakdown_is_of_the_grader_alone(labels, verdicts, reader):
    labels(["y", "y", "n", "n"])
    verdicts("ynnn")
    assert reader.table("breakdown")[0]["Grader with physicians"] == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert "no item has both its verdict and two physicians' labels" in reader.text()


def test_baseline_floor_stands_on_the_graders_items(labels, verdicts, reader):
    labels(["yy", "nn", "yy"])
    verdicts("yn-")
    verdicts("ynn", "floor")
    Rater.objects.filter(name="floor").update(method=Rater.Method.BASELINE)
    assert [(row["Pairs"], row["Macro F1"]) for row in reader.table("floors")] == [(4, 1 / 3), (4, 0.5), (4, 1)]


@pytest.fixture
def varied(project, load, desk):
    """Two runs and two studies. Only the second conversation is in Spanish, on global health and in cardiology."""
    tags = "theme:global_health", "language:es", "specialty:Cardiology"
    load([rows.answered(0)], "--run", "first")
    load([rows.answered(1, tags=tags)], "--run", "second")
    for run in ("first", "second"):
        opening.open_study(project, opening.StudyPlan(name=f"Of {run}", run=run, mode="blind"))
    desk("a").grade_all()


@pytest.mark.parametrize(
    ("by", "counts"),
    [
        ("theme", {"hedging": 4, "global_health": 2}),
        ("cluster", {rows.CLUSTER: 2}),
        ("axis", {"accuracy": 6}),
        ("language", {"en": 3, "es": 3}),
        ("specialty", {"cardiology": 3}),
        ("run", {"first": 3, "second": 3}),
        ("sign", {"negative": 2, "positive": 4}),
        ("study", {"Of first": 3, "Of second": 3}),
    ],
)
def test_each_facet_filters_and_breaks_down(varied, figures, by, counts):
    assert len(figures("agreement", "--criteria", "all", "--by", by)["tables"]["breakdown"]) == 1 + len(counts)
    assert {v: figures("agreement", "--criteria", "all", f"--{by}", v)["labels"] for v in counts} == counts


def test_every_file_says_what_it_was_filtered_to(varied, reader):
    for page in ("", "physicians/"):
        file = reader.text(page, format="html", study="Of second", language="es")
        assert "1 label on 1 item, covering consensus criteria, the study “Of second”, language “Spanish”" in file


def test_a_mistyped_filter_is_told_the_choices(varied, command):
    assert "Language can be: en, es." in command("agreement", "--project", "p", "--language", "Spanish")
    with pytest.raises(CommandError, match="no study “third”"):
        command("agreement", "--project", "p", "--study", "third")


def test_without_consensus_criteria_all_are_reported(study, desk, reader):
    study(1)
    Item.objects.update(cluster="")
    desk("a").grade()
    assert reader.data()["labels"] == 3
    assert "No labelled criterion is a consensus criterion, so all are reported." in reader.text()


def test_versions_of_a_conversation_are_one_conversation(labels, verdicts, figures):
    labels(["yy", "nn"])
    verdicts("yn")
    Conversation.objects.filter(prompt_id="q1").update(prompt_id="q0", version=2)
    assert figures("agreement")["matched"]["conversations"] == 1


def test_a_new_label_or_verdict_shows_on_the_next_load(study, desk, load, reader):
    study(2, mode="compare")
    physician = desk("a")
    physician.grade("yyu")
    assert reader.data()["labels"] == 1
    physician.grade("nyy")
    assert reader.data()["labels"] == 2
    assert "had been shown this grader's verdicts" in reader.text()
    for number, left in enumerate([1, 0]):
        load(rows.verdicts(number, True), "--grader", "other")
        assert reader.data(grader="other")["items_without_verdict"] == left


def test_cannot_judge_is_no_label_and_its_rate_follows_the_filters(study, desk, reader):
    study(1)
    desk("a").grade("yyu")
    reports = [reader.data(criteria="all", sign=sign) for sign in ("", "positive", "negative")]
    assert [(r["items"], r["labels"], r["cannot_judge_rate"]) for r in reports] == [(2, 2, 1 / 3), (2, 2, 0), (0, 0, 1)]


def test_an_unchanged_report_is_not_computed_again(sixty, reader, monkeypatch):
    before = reader.data()
    monkeypatch.setattr("grading.analysis.labelled.load", None)
    assert reader.data() == before


def test_a_change_of_margin_is_used_and_shown(sixty, admin, reader):
    reader.data()
    admin.post("/projects/p/settings/", {"name": "P", "margin": 0.2})
    assert reader.data()["matched"]["margin"] == 0.2
    assert reader.text().count("The margin was changed from 0.05 to 0.2") == 2  # as a notice, and in the methods


def test_an_assisted_study_is_reported_apart(study, desk, reader):
    assisted = study(2, mode="assisted")
    for name in "ab":
        desk(name).grade_all()
    assert reader.data()["labels"] == 0
    assert {row["Conclusion"] for row in reader.table("breakdown", study=assisted.pk)} == {"none drawn"}
    assert "was taken to match" not in reader.text(study=assisted.pk)


def test_labels_given_here_join_imported_ones_on_old_and_new_items_alike(labels, load, study, desk, reader):
    load([rows.answered(0, completion_id="own", tags=["theme:global_health"])], "--run", "run")
    labels(["yn", "yy"], start=1)
    load([rows.answered(3, completion_id="later", points=[-2])], "--run", "run")
    assert reader.data(criteria="all")["labels"] == 4
    study(0, run="run")
    desk("ann").grade_all()
    parts = (reader.table("items", "items/", criteria="all", part=part) for part in ("tuning", "held-out"))
    found = sorted((row["Item"], row["prompt_id"], row["Points"]) for part in parts for row in part)
    assert [row[1:] for row in found] == [("q0", 5), ("q0", 3), ("q0", -4), ("q1", 5), ("q2", 5), ("q3", -2)]
    assert reader.data(criteria="all", theme="global_health")["labels"] == 2
