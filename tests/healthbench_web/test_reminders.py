import re
from datetime import timedelta
from smtplib import SMTPRecipientsRefused
from unittest.mock import Mock

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from healthbench_web import reminders
from healthbench_web.accounts import links
from reviews.models import Assignment, Membership, Project, Study
from reviews.studies import reminding, roster
from tests.healthbench_web.test_members import links_in
from tests.support.desk import desk, study

__all__ = ["desk", "study"]


@pytest.fixture
def team(desk, study, settings):
    """Of a share of two each, Ann has done both, Bob one, and Cat none."""
    settings.SENDS_MAIL = True
    opened = study(3)
    ann, bob, _ = map(desk, ["ann", "bob", "cat"])
    for physician in ann, ann, bob:
        physician.grade()
    Membership.objects.filter(user__email="cat@example.test").update(full_name="Simulated Cat")
    return opened


def page(study):
    return f"/projects/p/studies/{study.pk}/"


def standings(study):
    return {one.member.user.email[:3]: one.standing.value for one in roster.of(Study.objects.get(pk=study.pk))}


def recipients(outbox):
    return sorted(letter.to[0][:3] for letter in outbox)


def days_pass(days):
    past = timezone.now() - timedelta(days=days)
    Study.objects.exclude(next_reminders=None).update(next_reminders=past + reminding.WEEK)
    Membership.objects.exclude(reminded=None).update(reminded=past)
    Assignment.objects.exclude(submitted=None).update(submitted=past)


def test_the_lead_sees_everyone_and_who_is_behind_goes_by_the_due_date(team, admin):
    shown = [(name, one.share.done, one.share.target) for name, one in admin.get(page(team)).context["roster"]]
    assert shown == [("Simulated Cat (cat@example.test)", 0, 2), ("bob@example.test", 1, 2), ("ann@example.test", 2, 2)]
    assert standings(team) == {"cat": "Not started", "bob": "Behind", "ann": "Done"}
    Study.objects.update(due=timezone.localdate() + timedelta(days=7))
    assert standings(team)["bob"] == "On track"
    Membership.objects.filter(user__email="cat@example.test").update(languages=["es"])
    assert standings(team)["cat"] == "Nothing left for them"


def test_those_who_are_behind_are_mailed_once_and_their_link_signs_in(team, admin, mailoutbox):
    first, second = (admin.post(f"{page(team)}remind/", {"mail": "behind"}, follow=True).text for _ in range(2))
    assert ("Mailed a reminder to 2 physicians" in first, "Not mailed again: 2" in second) == (True, True)
    assert (recipients(mailoutbox), links_in(first)) == (["bob", "cat"], [])
    letter = mailoutbox[0]
    assert ("1 of 2" in letter.body, letter.reply_to) == (True, ["admin@example.test"])
    assert Client().post(links_in(letter.body)[0]).url == "/projects/p/review/"


def test_a_reminder_ends_the_earlier_link_only_if_it_is_sent(team, admin, project, monkeypatch):
    earlier = links.issue(project.members.get(user__email="cat@example.test").user)
    with monkeypatch.context() as broken:
        broken.setattr(EmailBackend, "send_messages", Mock(side_effect=ConnectionError))
        reminders.mail(team, roster.of(team), actor=None)
        assert len(links_in(admin.post(f"{page(team)}remind/", {"mail": "behind"}).text)) == 2
        again = {"emails": "cat@example.test", "role": "physician", "by_mail": "on"}
        assert "The mail was not sent" in admin.post("/projects/p/members/", again).text
    assert Client().get(earlier).status_code == 200
    admin.post(f"{page(team)}remind/", {"mail": "behind"})
    assert Client().get(earlier).status_code == 410


def test_a_study_is_divided_once_however_many_are_invited(team, admin):
    pasted = {"emails": "one@example.test two@example.test three@example.test", "role": "physician"}
    with CaptureQueriesContext(connection) as queries:
        assert admin.post("/projects/p/members/", pasted).text.count("Your time: About") == 3
    assert sum('SUM("reviews_case"."slots")' in query["sql"] for query in queries) == 1


def test_a_researcher_gets_neither_a_name_nor_a_link_that_signs_in(team, join, monkeypatch):
    def refuse(self, letters):
        raise SMTPRecipientsRefused({letters[0].to[0]: (550, f"No user {letters[0].to[0]}".encode())})

    monkeypatch.setattr(EmailBackend, "send_messages", refuse)
    researcher = join("res", "researcher")
    pages = [researcher.post(f"{page(team)}remind/", {button: "behind"}).text for button in ("copy", "mail")]
    assert all("one text for all of them" in text for text in pages)
    assert "did not take 2 reminders" in pages[1]
    assert "refused the recipient" in pages[1]
    pages += [researcher.get(url).text for url in (page(team), "/projects/p/", "/projects/p/search/?q=cat")]
    assert re.findall("Simulated Cat|cat@|bob@|/accounts/link/", "".join(pages)) == []
    assert not Membership.objects.exclude(reminded=None).exists()


def test_no_reply_to_a_reminder_hands_an_admin_a_link_to_another_project(team, admin, join, mailoutbox):
    join("bob", to=Project.objects.create(slug="other", name="Other"))
    admin.post(f"{page(team)}remind/", {"mail": "behind"})
    assert {letter.to[0][:3]: letter.reply_to for letter in mailoutbox} == {"bob": [], "cat": ["admin@example.test"]}


def test_no_reply_to_a_reminder_tells_a_researcher_who_a_physician_is(team, join, mailoutbox):
    join("res", "researcher").post(f"{page(team)}remind/", {"mail": "behind"})
    assert [letter.reply_to for letter in mailoutbox] == [[], []]


def test_an_admin_copies_a_link_for_one_person_which_is_logged(team, admin, project):
    cat = project.members.get(user__email="cat@example.test")
    (link,) = links_in(admin.post(f"{page(team)}remind/", {"copy": cat.rater_id}).text)
    assert Client().post(link, follow=True).context["user"] == cat.user
    assert project.audit_events.filter(description=f"Took a sign-in link for {cat.rater}").exists()


def test_nobody_is_reminded_of_a_study_that_has_closed(team, admin, mailoutbox):
    admin.post(f"{page(team)}remind/weekly/", {"weekly": "yes"})
    admin.post(f"{page(team)}open/", {"open": "no"})
    assert "Nobody was reminded" in admin.post(f"{page(team)}remind/", {"mail": "behind"}, follow=True).text
    days_pass(8)
    reminders.send_due()
    assert mailoutbox == []


def test_weekly_reminders_go_once_a_week_until_they_are_stopped(team, admin, mailoutbox, django_assert_num_queries):
    admin.post(f"{page(team)}remind/weekly/", {"weekly": "yes"})
    with django_assert_num_queries(1):
        reminders.send_due()
    for weeks in 1, 2:
        days_pass(7)
        reminders.send_due()
        reminders.send_due()
        assert recipients(mailoutbox) == sorted(["bob", "cat"] * weeks)
    admin.post(f"{page(team)}remind/weekly/", {"weekly": "no"})
    days_pass(7)
    reminders.send_due()
    assert len(mailoutbox) == 4


def test_weekly_reminders_outlast_a_second_sender_and_a_server_that_breaks_off(team, admin, mailoutbox, monkeypatch):
    def take_one(self, letters):
        reminders.send_due()
        if mailoutbox:
            raise ConnectionError
        mailoutbox.extend(letters)

    reminding.set_weekly(team, is_wanted=True, actor=admin.member.user)
    days_pass(7)
    with monkeypatch.context() as broken:
        broken.setattr(EmailBackend, "send_messages", take_one)
        reminders.send_due()
    assert recipients(mailoutbox) == ["bob"]
    assert Study.objects.get().next_reminders <= timezone.now() + reminding.PAUSE
    Study.objects.update(next_reminders=timezone.now())
    reminders.send_due()
    assert recipients(mailoutbox) == ["bob", "cat"]
