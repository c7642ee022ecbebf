"""From the invitation to the statement of contribution."""

import html
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from grading.reports.studies import result
from reviews.models import Membership, Study
from reviews.people import hours
from reviews.studies import shares
from tests.healthbench_web.test_members import invite, links_in
from tests.support.desk import desk, study

__all__ = ["desk", "study"]
HOME, WORK, STATEMENT = "/projects/p/", "/projects/p/review/submitted/", "/projects/p/review/statement/"
DUE = timezone.localdate() + timedelta(days=7)
ROWS = "Name\tEmail\tSpecialty\tLanguages\nSimulated <One>\ta@example.test\tPaediatrics\tEnglish/Amharic"


def text(client, url):
    return " ".join(html.unescape(client.get(url).text).split())


def test_an_invitation_takes_from_the_open_study_what_the_lead_leaves_out(admin, study, settings, mailoutbox):
    settings.SENDS_MAIL = True
    study(4, name="Of a hidden model")
    Study.objects.update(due=DUE, seconds_each=900, question="trust")
    invite(admin, "Simulated <a@example.test>, b@example.test c@example.test d@example.test", by_mail="on")
    invite(admin, "a@example.test", message="<b>Thank you</b>\nBcc: x", by_mail="on")
    letter, physician = mailoutbox[-1], Client()
    assert physician.post(links_in(letter.body)[0]).url == HOME
    for said in letter.body, text(physician, HOME):
        wanted = "Simulated", "<b>Thank you</b>", "as physicians do", "About 30 min", f"{DUE.day} {DUE:%B %Y}"
        assert ([words for words in wanted if words not in said], "hidden model" in said) == ([], False)
    assert "About 30 min" in mailoutbox[0].body
    assert "<b>Thank" not in physician.get(HOME).text


def test_someone_invited_before_any_study_has_the_leads_own_hours_and_date(command, project, study):
    options = "--role", "physician", "--hours", 1.5, "--due", DUE, "--purpose", "For a paper", "--name", "Simulated"
    (link,) = command("add_member", "a@example.test", "--project", "p", *options).splitlines()
    physician = Client()
    physician.post(link)
    before = text(physician, HOME)
    assert all(words in before for words in ("For a paper", "About 1 h 30 min", "No new response", "worked example"))
    study(2)
    assert f"0 of 2 · due {DUE.day} {DUE:%b}" in text(physician, HOME)
    Study.objects.update(due=DUE + timedelta(days=1))
    assert shares.due(project.members.get(), Study.objects.get()) == DUE + timedelta(days=1)


def test_a_refused_invitation_keeps_what_was_typed_and_invites_nobody(admin):
    for mistake, said in [
        ({"emails": ROWS}, "Line 2: “Amharic” is not a known language"),
        ({"emails": "a@example.test", "due": "2020-01-01"}, "has passed"),
        ({"emails": "a@example.test", "hours": "-1"}, "above 0"),
    ]:
        page = invite(admin, message="My words", **mistake)
        assert (said in page, "My words" in page, Membership.objects.count()) == (True, True, 1)


def test_pasted_details_are_kept_and_stay_out_of_the_projects_file(admin, study, command, project):
    study()
    invite(admin, ROWS.replace("Amharic", "am"), message="My words", purpose="My purpose")
    invite(admin, "a@example.test", message="My words", purpose="My purpose")
    kept = project.members.values_list("full_name", "specialties", "languages").get(role="physician")
    assert kept == ("Simulated <One>", ["pediatrics"], ["am", "en"])
    exported = command("export_data", "--project", "p", "--kind", "project")
    assert [words for words in ("<One>", "My words", "My purpose") if words in exported] == []


def test_the_result_comes_only_once_the_study_has_ended_and_what_was_begun_is_finished(desk, study):
    opened, ann = study(3), desk("ann")
    ann.grade(seconds=90)
    begun = ann.take()
    ann.act(begun, "answer", "y")
    pages = HOME, WORK, f"/projects/p/review/studies/{opened.pk}/"

    def is_told():
        return [result.in_words(opened) in text(ann.client, url) for url in pages]

    assert ("1 of 3" in text(ann.client, WORK), is_told()) == (True, [False] * 3)
    Study.objects.update(is_open=False)
    assert ("Finish the response that you began" in text(ann.client, HOME), is_told()) == (True, [False] * 3)
    ann.act(begun, "submit", "yyy")
    assert is_told() == [True] * 3
    assert desk("bob").client.get(pages[-1]).status_code == 404
    Study.objects.update(is_open=True)
    assert is_told() == [False] * 3


def test_the_statement_has_their_name_their_work_and_all_their_time(desk, study):
    study(2)
    ann = desk("ann")
    assert "once you have submitted" in text(ann.client, STATEMENT)
    ann.grade("yyu", seconds=1800)
    ann.act(ann.take(), "skip", seconds=120)
    ann.client.post(STATEMENT, {"full_name": " Simulated   Ann "})
    reply = ann.client.get(STATEMENT)
    whole = reply.context["contribution"]
    assert (whole.responses, whole.labels, whole.time) == (1, 2, "32 min")
    assert "Simulated Ann (ann@example.test) has contributed" in reply.text


@pytest.mark.parametrize(("seconds", "words"), [(30, "30 s"), (59.6, "1 min"), (3599, "1 h"), (180_060, "50 h 1 min")])
def test_time_is_never_given_in_days(seconds, words):
    assert hours.exactly(seconds) == words
