import re
import time
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from reviews.curation import carrying, library
from reviews.models import Case, CurationTask, Membership, Rewrite, Study
from reviews.studies import adjudication, progress, remarks
from reviews.studies.adjudication import Dispute
from tests.support import rows
from tests.support.curation import RUBRICS, TASKS, Editor, do, fields_of, pressed, propose, take
from tests.support.desk import counted

HOME = "/projects/p/"
CHILD = ["theme:hedging", "language:en", "specialty:Paediatrics"]


def press(admin, words):
    """The overview's button with these words."""
    pattern = rf'action="([^"]+)">\s*<input[^>]*>\s*<button[^>]* name="(\w+)"\s+value="([^"]*)">{words}'
    url, name, value = re.search(pattern, admin.get(HOME).text).groups()
    return admin.post(url, {name: value}, follow=True).text


def specialise(client, *specialties):
    Membership.objects.filter(pk=client.member.pk).update(specialties=specialties)
    return client


def test_a_specialty_is_given_the_projects_own_spelling(load, command, admin, project):
    load([rows.conversation(1, tags=CHILD)])
    command("add_member", "ann@example.test", "--project", "p", "--role", "physician", "--specialty", "Pediatrics")
    ann = project.members.get(role="physician")
    page = admin.get(f"{HOME}members/{ann.pk}/").text
    assert (ann.specialties, "Paediatrics" in page, "Pediatrics" in page) == (["paediatrics"], True, False)


def test_a_task_in_a_specialty_that_nobody_has_is_shown_and_can_be_given_to_anyone(admin, join, project):
    ann = specialise(join("ann"), "pediatrics")
    propose(project, tags=CHILD)
    assert ("the specialty “paediatrics”" in admin.get(HOME).text, take(ann)) == (True, None)
    assert "can be given to nobody" not in press(admin, "Give them to any specialty")
    assert take(ann)


def test_a_task_that_its_only_physician_skipped_can_be_offered_again_but_never_to_its_author(admin, join, project):
    ann, bob = join("ann"), join("bob")
    propose(project, author=bob.member.rater_id)
    ann.post(f"{TASKS}{take(ann).pk}/", {"skip": ""})
    assert "have pressed Skip" in admin.get(HOME).text
    press(admin, "Offer them again")
    assert (take(bob), bool(take(ann))) == (None, True)


@pytest.fixture
def votes(project, load, admin):
    load([rows.conversation(1, rubrics=[{"criterion": "Its own", "points": 1}])])
    criterion = project.criteria.get()
    for category in "emergent", "Emergent", "routine":
        project.library.create(theme="hedging", category=category, name="safe", criterion=criterion)
    library.ask(project.conversations.get(), "main")


def test_a_third_vote_with_no_voter_is_shown_and_can_be_given_up(votes, admin, join):
    do(join("ann"), library.KIND, category="emergent")
    do(join("bob"), library.KIND, category="routine")
    assert "1 task can be given to nobody" in admin.get(HOME).text
    assert "given to nobody" not in press(admin, "Give up on 1 vote")


def test_two_spellings_of_a_category_are_one_choice_and_one_vote(votes, join, project):
    ann = join("ann")
    assert library.categories_for(project.conversations.get()) == ["emergent", "routine"]
    do(ann, library.KIND, category="emergent")
    CurationTask.objects.exclude(finished=None).update(result={"category": "Emergent"})
    do(join("bob"), library.KIND, category="emergent")
    assert "physician_agreed_category:emergent" in project.conversations.get().tags


def test_a_task_that_only_opened_is_held_for_an_hour_and_a_begun_one_can_be_freed(admin, join, project):
    ann, bob = join("ann"), join("bob")
    propose(project)
    task = take(ann)
    assert task.expires < timezone.now() + timedelta(minutes=61)
    ann.post(f"{TASKS}{task.pk}/draft/", {"reason": "Half a thought"})
    assert "held" not in admin.get(HOME).text.partition("What needs you")[2]
    CurationTask.objects.update(expires=timezone.now() + timedelta(hours=30))
    assert take(bob) is None
    press(admin, "Free them")
    CurationTask.objects.update(expires=F("expires") - timedelta(seconds=1))
    assert take(bob) == task


def test_my_work_lists_tasks_and_finishing_for_today_frees_one_that_only_opened(join, project):
    ann = join("ann")
    propose(project, "A first rash")
    propose(project, "A second rash")
    do(ann, "vet", decision="reject", reason="Not real")
    take(ann)
    page = ann.get(f"{HOME}review/submitted/").text
    assert all(said in page for said in ("A first rash", "A second rash", "Go on with it"))
    ann.post(f"{HOME}review/submitted/")
    assert CurationTask.objects.get(finished=None).holder is None


def test_responses_that_lack_a_specialty_or_were_skipped_are_shown_and_freed(load, study, desk, admin):
    load([rows.answered(1, tags=CHILD)], "--run", "run")
    study(0, per_response=1)
    ann = desk("ann")
    specialise(ann.client, "cardiology")
    press(admin, "Give them to any specialty")
    ann.act(ann.take(), "skip")
    press(admin, "Offer them again")
    assert ann.grade_all() == ["r1"]
    assert remarks.skips(Study.objects.get()).count() == 1


def test_a_dispute_that_could_not_be_judged_is_undecided_and_goes_to_someone_else(study, desk, admin, project):
    study()
    desk("ann").grade("yyn")
    desk("bob").grade("ynn")
    adjudication.send(project, Dispute)
    cat = desk("cat")
    cat.grade("u", note="Not my field")
    assert list(adjudication.disputes(project).values()) == [Dispute.PHYSICIANS]
    assert "1 item put back in the queue" in press(admin, "Send again")
    assert (cat.take(), "has had no part in its response" in admin.get(HOME).text) == (None, True)
    desk("dan").grade("y", note="It does")
    assert adjudication.disputes(project) == {}


def test_a_dispute_sent_early_does_not_take_the_studys_last_grader(study, desk, admin, project):
    opened = study(per_response=3)
    desk("ann").grade("yyn")
    desk("bob").grade("ynn")
    adjudication.send(project, Dispute)
    assert "1 response waits until an open study" in admin.get(f"{HOME}adjudication/").text
    assert len(desk("cat").grade().items) == 3
    assert progress.is_complete(opened)
    assert len(desk("dan").take().items) == 1


@pytest.mark.parametrize("is_held", [False, True])
def test_a_dispute_since_settled_is_not_served(study, desk, project, is_held):
    study()
    bob, cat = desk("bob"), desk("cat")
    desk("ann").grade("yyn")
    case = bob.grade("ynn")
    adjudication.send(project, Dispute)
    if is_held:
        cat.take()
    bob.act(case, "submit", "yyn", is_correction=True)
    assert cat.take() is None
    assert progress.of_study(project.studies.get(selection="disputes")).wanted == 0


def test_after_a_compare_study_a_rewrite_says_why_nobody_can_be_asked(study, desk, admin, project):
    study(mode="compare")
    desk("ann").grade()
    desk("bob").grade()
    Editor(admin, "q0").save(text0="Criterion 0.0 said better")
    carrying.carry(project.runs.get(), project.datasets.latest("pk"))
    ask = f"{RUBRICS}rewrites/{Rewrite.objects.get().pk}/ask/"
    assert "have already seen judgments" in admin.get(f"{RUBRICS}rewrites/").text
    cat = desk("cat")
    desk("dan")
    admin.post(ask)
    assert len(cat.take().items) == 1


def test_the_lead_lists_skips_notes_quotes_corrections_and_cannot_judge(study, desk, admin):
    url, ann = f"{HOME}studies/{study(2).pk}/remarks/?kind=", desk("ann")
    ann.act(ann.take(), "skip")
    case = ann.take()
    details = [{"note": "A note"}, {"evidence": "A passage"}, {"outcome": 100, "reason": "unclear"}]
    answers = [{"item": item, "outcome": 1} | more for item, more in zip(case.items, details, strict=True)]
    ann.act(case, "submit", answers=answers)
    time.sleep(0.01)
    ann.act(case, "submit", answers=[answers[0] | {"outcome": 0}], is_correction=True)
    expected = {
        "skips": "Skipped by ann@",
        "notes": "A note",
        "quotes": "A passage",
        "unsure": "is unclear",
        "corrections": "at first “Yes”",
    }
    for kind, said in expected.items():
        page = admin.get(url + kind).text
        assert (said in page, "1 in this study" in page) == (True, True), kind


def test_a_flag_is_closed_where_its_criterion_was_mended(study, desk, admin, project):
    study()
    ann = desk("ann")
    case = ann.take()
    ann.act(case, "flag", note="Two things", item=case.items[0])
    page = Editor(admin, "q0").save(text0="One thing")
    assert "has since been reworded" in page.text
    url = page.redirect_chain[-1][0]
    assert admin.post(f"{HOME}flags/", pressed(page, "flag"), headers={"Referer": url}).url == url
    assert "Two things" not in admin.get(url).text


def test_an_open_studys_name_instructions_and_size_can_be_changed(study, desk, admin, project):
    opened, ann = study(6, sample=3, per_response=1), desk("ann")
    url = f"{HOME}studies/{opened.pk}/edit/"

    def save(**changes):
        return admin.post(url, fields_of(admin.get(url)) | changes, follow=True).text

    ann.grade()
    ann.grade()
    assert "begun on 2 responses" in save(size=1, name="Not kept")
    assert "Only 6 responses fit" in save(size=7)
    assert "Not kept" not in save(size=2)
    assert progress.is_complete(opened)
    assert "2 of 10 submitted" in save(size=5, per_response=2, name="Pilot", instructions="Read slowly.")
    opened.refresh_from_db()
    assert (opened.name, opened.has_grown, len(counted(project))) == ("Pilot", True, 6)
    assert "Read slowly." in ann.page()
    assert len(set(Case.objects.values_list("position", flat=True))) == 5
