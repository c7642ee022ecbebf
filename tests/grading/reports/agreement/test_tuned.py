import numpy as np
import pytest

from grading.graders import definitions
from grading.reports.agreement import answer
from grading.reports.agreement.query import AgreementQuery
from grading.reports.agreement.side_by_side import GraderResult
from grading.stats import retesting
from reviews import judgments
from reviews.core import deleting
from reviews.core.halves import HELD_OUT, part_of
from reviews.models import Item
from reviews.studies import designs, fitting, opening

WORDS = ["yy", "nn", "yy", "nn", "yn"] * 32
HELD = [n for n in range(len(WORDS)) if part_of(f"q{n}") == HELD_OUT]


@pytest.fixture
def version(project, labels, model_server):
    """Make a grader that says what physician a does, but for the opposite on the conversations in `wrong`."""
    labels(WORDS)

    def make(name="g", wrong=(), **settings):
        rater = definitions.define(project, name, {"model": "m"} | settings).rater
        numbers = {
            pk: int(prompt_id[1:])
            for pk, prompt_id in Item.objects.values_list("pk", "response__conversation__prompt_id")
        }
        given = {pk: (int((WORDS[n][0] == "y") ^ (n in wrong)), "") for pk, n in numbers.items()}
        judgments.add_verdicts({rater.pk: given})
        return rater

    return make


def test_a_new_prompt_is_tuned_once_there_are_disagreements_to_read(project, version):
    assert version(instructions="Written beforehand.").test_number == 0
    assert version("ours").test_number == 0
    assert version("other", model="n", instructions=" Written  beforehand.\n").test_number == 0
    first, second = version(instructions="First."), version(template="<<conversation>> <<rubric_item>>")
    assert (first.test_number, second.test_number) == (1, 2)
    assert version("copy", model="n", instructions="First.").test_number == 1
    assert definitions.define_panel(project, "vote", [first], repeats=3).rater.test_number == 1


def test_deleting_a_version_does_not_give_its_test_back(project, version):
    version()
    unused = definitions.define(project, "h", {"model": "m", "instructions": "First."})
    deleting.purge(project.raters.filter(pk=unused.pk))
    assert version(instructions="Second.").test_number == 2
    assert version("again", instructions="First.").test_number == 1


def test_a_prompt_that_fits_only_its_tuning_half_falls_short_everywhere(project, version, reader, figures):
    version()
    rater = version(instructions="Tuned.", wrong=HELD[::3])
    found = reader.data(grader="g@2")
    assert (found["items"], found["matched"]["conclusion"]) == (len(HELD), "below")
    assert found["tuned"] == {"half": "held-out", "test_number": 1}
    assert figures("agreement", "--grader", "g@2")["matched"] == found["matched"]
    assert "judged on the test half alone" in reader.text(grader="g@2")
    assert f"/graders/{rater.pk}/improve/" in reader.text(grader="g@2")
    assert "judged on the test half alone" in answer.standing(project, rater).text
    assert reader.data(grader="g@1")["items"] == len(WORDS)
    on_tuning = reader.data(grader="g@2", part="tuning")["matched"]
    assert (on_tuning["difference"] > 0.05, on_tuning["conclusion"]) == (True, "unclear")
    assert "They flatter it" in reader.text(grader="g@2", part="tuning")
    # Its disagreements are still read on the tuning half, and its physicians are still judged on all their labels.
    assert len(reader.table("items", "items/", grader="g@2")) == len(WORDS) - len(HELD)
    assert [row["Labels"] for row in reader.table("physicians", "physicians/", grader="g@2")] == [len(WORDS)] * 2


def test_side_by_side_each_has_its_own_items_and_a_pair_those_it_shares(project, version, reader):
    plain, tuned = version(), version(instructions="Tuned.", wrong=HELD[::3])
    assert {row["Grader"]: row["Items"] for row in reader.table("graders", "graders/")} == {"g": 160, "g@2": len(HELD)}
    (pair,) = reader.table("paired", "graders/")
    assert (pair["Shared items"], pair["Finding"]) == (len(HELD), "g is better")
    assert reader.table("paired", "graders/", part="tuning")[0]["Finding"] == "none drawn"
    for asked in AgreementQuery(project, plain), AgreementQuery(project, tuned):
        assert [GraderResult.of(asked, asked.items(), one).matched.items for one in (plain, tuned)] == [160, len(HELD)]


def test_each_further_prompt_gets_a_wider_interval(version, reader):
    version()
    for text in "First.", "Second.", "Third.":
        version(instructions=text)
    first, _, third = (np.ptp(reader.data(grader=f"g@{n}")["matched"]["interval"]) for n in (2, 3, 4))
    assert third / first == pytest.approx(2.638 / 1.960, abs=1e-3)
    assert "allows for 2 earlier tests" in reader.text(grader="g@4")
    assert "99.17% interval" in reader.text(grader="g@4")
    assert 0.0499 < sum(map(retesting.level, range(1, 1000))) < 0.05


def test_a_study_of_a_tuned_grader_draws_only_from_the_test_half(project, version):
    version()
    version(instructions="Tuned.")
    plan = designs.plan_for(project, {"question": "trust", "grader": "g@2"})
    drawn = opening.open_study(project, plan).cases.values_list("response__conversation__prompt_id", flat=True)
    assert sorted(drawn) == sorted(f"q{n}" for n in HELD)
    assert fitting.ungraded(project, plan, fitting.candidates(project, plan)) == 0
