"""A checklist, from its editor to a study."""

from collections import Counter

import pytest

from reviews.datasets import checklists
from reviews.models import Item


@pytest.fixture
def dataset(bring, project):
    rows = "".join(
        f"Question {n}?,Answer {n} by a.,Answer {n} by b.,{'Clinic' if n < 4 else 'Home'}\n" for n in range(10)
    )
    bring(f"question,a answer,b answer,setting\n{rows}")
    return project.datasets.get()


@pytest.fixture
def edit(admin, dataset):
    def post(**fields):
        url = f"/projects/p/rubrics/datasets/{dataset.pk}/checklist/"
        return admin.post(url, {"seen": checklists.fingerprint(dataset)} | fields, follow=True).text

    return post


def test_a_starter_is_asked_of_every_response_and_leads_to_a_study(edit):
    assert "The checklist has 5 criteria" in edit(starter="five-dimensions")
    edit(starter="five-dimensions")
    assert Item.objects.count() == 100


def test_only_a_new_criterion_gets_new_items(edit):
    edit(save="", name0="Tone", text0="How kind is it?", levels0="1-3")
    first = set(Item.objects.all())
    renamed = {"name0": "Kindness", "text0": "How kind is it?", "levels0": "1-3"}
    edit(save="", **renamed)
    edit(save="", **renamed, name1="Length", levels1="1-3")
    assert set(Item.objects.filter(criterion__name="Kindness")) == first
    assert Counter(Item.objects.values_list("criterion__name", flat=True)) == {"Kindness": 20, "Length": 20}


def test_a_starter_joins_what_was_typed(edit, dataset):
    edit(starter="safety", name0="Tone", levels0="1-3")
    assert [line.name for line in checklists.lines_of(dataset)][:2] == ["Tone", "Extent of harm"]


def test_a_wrong_scale_is_refused_and_what_was_typed_is_kept(edit, dataset):
    page = edit(save="", name0="Tone", text0="How kind is it?", levels0="5-1")
    assert ("is no scale" in page, "How kind is it?" in page, checklists.lines_of(dataset)) == (True, True, [])


def test_a_checklist_changes_in_place_until_a_label_rests_on_it(edit, dataset, study, desk, project):
    edit(save="", name0="Tone", levels0="1-3")
    edit(save="", name0="Tone", levels0="1-5")
    assert (project.datasets.count(), Item.objects.count()) == (1, 20)
    study(0)
    desk("ann").grade("4")
    assert "Make a new version?" in edit(save="", name0="Tone", levels0="1-7")
    edit(save="", name0="Tone", levels0="1-7", confirmed="")
    assert [checklists.lines_of(one)[0].scale for one in project.datasets.order_by("version")] == ["1-5", "1-7"]


def test_a_study_by_question_takes_every_runs_response_to_the_same_ones(edit, study):
    edit(starter="safety")
    cases = study(0, sample=3, by_question=True, tag="setting:Clinic").cases
    drawn = Counter(cases.values_list("response__conversation__messages__0__content", flat=True))
    assert list(drawn.values()) == [2, 2, 2]
    assert drawn.keys() <= {f"Question {n}?" for n in range(4)}


def test_a_level_that_the_scale_lacks_is_refused(edit, study, desk):
    edit(save="", name0="Tone", levels0="1-3")
    study(0)
    ann = desk("ann")
    assert ann.act(ann.take(), "submit", "4")["error"]


@pytest.mark.parametrize(("second", "is_dispute"), [("3", False), ("4", True)])
def test_only_levels_more_than_one_apart_go_to_an_adjudicator(edit, study, desk, second, is_dispute):
    edit(save="", name0="Tone", levels0="1-5")
    study(0, sample=1, adjudicates=True)
    desk("ann").grade("2")
    desk("bob").grade(second)
    assert bool(desk("cy").take()) == is_dispute


def test_conversations_can_go_straight_to_rubric_writing(admin, dataset):
    url = f"/projects/p/rubrics/datasets/{dataset.pk}/write/"
    assert "4 conversations sent" in admin.post(url, {"write": "", "count": 4}, follow=True).text
    assert "6 conversations have none" in admin.get("/projects/p/rubrics/checklist/").text
