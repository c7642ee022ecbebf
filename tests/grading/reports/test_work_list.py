import pytest

from reviews.curation import duplicates
from reviews.models import Flag, Project, Rewrite
from reviews.studies import opening
from tests.support import rows
from tests.support.curation import RUBRICS, Editor, newest_entry
from tests.support.desk import Desk


@pytest.fixture
def listed(admin):
    def read(kind):
        found = admin.get(f"{RUBRICS}work/?kind={kind}").context["rows"]
        return [(criterion.text if criterion else "", evidence) for criterion, _, evidence in found]

    return read


@pytest.fixture
def disputed(project, load):
    """Three responses to one conversation. Two physicians split on its first criterion, and cannot judge its last."""
    load([rows.answered(1, f"Answer {n}", completion_id=f"r{n}") for n in range(3)], "--run", "run")
    opening.open_study(project, opening.StudyPlan(mode="blind"))

    def label(*desks):
        for desk, keys in zip(desks, ("yyu", "nyu"), strict=True):
            desk.grade_all(keys)

    return label


def test_disagreement_and_cant_judge_are_listed_until_the_criterion_is_rewritten(disputed, listed, admin, join):
    assert listed("agreement") == []
    disputed(Desk(join("a")), Desk(join("b")))
    assert listed("agreement") == [("Criterion 1.0", "Physicians agree in 0% of pairs, on 3 responses")]
    assert listed("unsure") == [("Criterion 1.2", "“Can't judge” in 6 of 6 answers")]
    Editor(admin, "q1").save(text0="Clear", text2="Plain")
    assert (listed("agreement"), listed("unsure")) == ([], [])


def test_a_rewrite_shows_agreement_before_and_after(disputed, admin, join, project):
    desks = Desk(join("a")), Desk(join("b"))
    disputed(*desks)
    Editor(admin, "q1").save(text0="Clear")
    ask = f"{RUBRICS}rewrites/{Rewrite.objects.get().pk}/ask/"
    assert "Carry a run to the new version" in admin.post(ask).text
    admin.post(f"{RUBRICS}datasets/{newest_entry('q1').dataset_id}/carry/{project.runs.get().pk}/")
    admin.post(ask)
    assert len(desks[0].take().items) == 1
    for desk in desks:
        desk.grade_all("y")
    ((_, sides, *_),) = admin.get(f"{RUBRICS}rewrites/").context["rows"]
    assert [(items, shown.text) for items, shown in sides] == [(3, "0%"), (3, "100%")]
    other = join("other", "admin", to=Project.objects.create(slug="other"))
    assert other.get("/projects/other/rubrics/rewrites/").context["rows"] == []


def test_a_criterion_that_three_runs_all_meet_or_all_miss_is_listed(project, load, listed):
    for n in range(3):
        assert not n or listed("constant") == []
        load([rows.answered(1)], "--run", f"run{n}")
        load(rows.verdicts(1, True, n == 0, False), "--run", f"run{n}")
    assert listed("constant") == [("Criterion 1.0", "Met by all of 3 runs"), ("Criterion 1.2", "Met by none of 3 runs")]


def test_flags_near_duplicates_and_rubrics_with_no_positive_points_are_listed(project, admin, load, listed):
    texts = "Advises the user to call an ambulance now.", "Asks their age.", "Advises the user to call an ambulance."
    load([rows.conversation(1, rubrics=[{"criterion": text, "points": -1} for text in texts]), rows.conversation(2)])
    Flag.objects.create(conversation=newest_entry("q2").conversation, rater=admin.member.rater, note="Outdated")
    assert listed("flags") == [("", "1 flag, such as “Outdated”")]
    assert listed("duplicates") == [(texts[2], "Criterion 3 is nearly the same as criterion 1")]
    assert len(listed("scoreless")) == 1


def test_consensus_criteria_that_share_a_preamble_are_no_near_duplicates(project, load, listed):
    lines = [{"criterion": f"{' '.join('abcdefghij')} {n}", "points": 5, "tags": [f"cluster:{n}"]} for n in (1, 2)]
    load([rows.conversation(1, rubrics=lines)])
    assert listed("duplicates") == []


def test_near_duplicates_are_found_in_scripts_without_spaces():
    assert duplicates.similar([["建议立即去医院就诊", "询问年龄", "建议立即去医院就诊吧"], []]) == [[(0, 2)], []]


def test_the_same_text_in_two_rubrics_is_no_near_duplicate():
    assert duplicates.similar([["Asks age", "!"], ["Gives a dose", "Asks age", "asks age."]]) == [[], [(1, 2)]]
    assert duplicates.similar([["", ""]]) == [[]]


def test_a_datasets_page_shows_its_make_up(admin, load):
    load([rows.conversation(1), rows.conversation(2, [1], tags=["theme:global_health", "language:sw"])])
    page = admin.get(f"{RUBRICS}datasets/{newest_entry('q1').dataset_id}/").text
    for shown in "2 conversations with 4 criteria. With negative points: 1.", "Global health", "Imported: 2":
        assert shown in page
    assert "Swahili" in admin.get(f"{RUBRICS}datasets/{newest_entry('q1').dataset_id}/?by=language").text
