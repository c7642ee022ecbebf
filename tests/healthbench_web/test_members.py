import io
import re
from smtplib import SMTPRecipientsRefused

import pytest
from django.core.mail.backends.locmem import EmailBackend
from django.core.management import CommandError, call_command
from django.test import Client

from reviews.models import Membership
from reviews.studies import opening
from tests.support import rows
from tests.support.desk import Desk, counted
from tests.support.overlapping import HEADER

PAGE = "/projects/p/members/"


def invite(admin, emails, **more):
    return admin.post(PAGE, {"emails": emails, "role": "physician"} | more).text


def links_in(text):
    return list(dict.fromkeys(re.findall(r"/accounts/link/[\w-]+/", text)))


def physicians():
    return sorted(Membership.objects.filter(role="physician").values_list("user__email", flat=True))


def test_command_prints_a_link_that_signs_in_once_after_a_button(project, command):
    printed = command("add_member", "Ann@Example.test", "--project", "p", "--role", "physician")
    (link,) = links_in(printed.splitlines()[-1])
    client = Client()
    assert "ann@example.test" in client.get(link).text
    assert "A worked example" in client.post(link, follow=True).text
    assert Client().post(link).status_code == 410


def test_command_again_keeps_the_member_and_what_is_not_given(project, command):
    add = "add_member", "ann@example.test", "--project", "p", "--role"
    command(*add, "physician", "--specialty", "Emergency_Medicine", "--language", "Arabic", "--language", "pt-BR")
    command(*add, "admin")
    found = project.members.values_list("role", "grades", "specialties", "languages").get()
    assert found == ("admin", True, ["emergency medicine"], ["ar", "pt"])


@pytest.mark.parametrize(
    ("args", "message"), [(["ann"], "not an email address"), (["a@example.test", "--language", "Englsh"], "Englsh")]
)
def test_command_refuses_bad_input_and_adds_nobody(project, command, args, message):
    with pytest.raises(CommandError, match=message):
        command("add_member", *args, "--project", "p", "--role", "physician")
    assert physicians() == []


def test_pasted_list_gives_each_person_one_link(admin):
    page = invite(admin, '"One, A" <A@example.test>; b@example.test,\n\nThree\tc@example.test\na@example.test')
    assert len(links_in(page)) == 3
    assert physicians() == ["a@example.test", "b@example.test", "c@example.test"]


@pytest.mark.parametrize(
    ("line", "message"), [("no address", "Line 2: “no address” holds no"), ("b@", "Line 2: “b@” is not")]
)
def test_list_with_a_bad_line_invites_nobody(admin, line, message):
    assert message in invite(admin, f"a@example.test\n{line}")
    assert physicians() == []


def test_inviting_a_member_again_leaves_their_role(admin):
    page = invite(admin, "admin@example.test")
    assert (len(links_in(page)), physicians()) == (1, [])
    assert "their role is still admin" in page


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ann@gmial.com", "ann@gmail.com"),
        ("ann@exampel.test", "ann@example.test"),
        ("ann@clinic.ogr", "ann@clinic.org"),
        ("jsmiht1@example.test", "jsmith1@example.test"),
        ("a@clinic.test b@clinic.test c@clinci.test", "c@clinic.test"),
        ("jsmith1@example.test jsmith2@example.test ann@example.test ann@mail.com ann@clinic.test", None),
    ],
)
def test_an_address_that_looks_mistyped_is_asked_about(admin, join, typed, meant):
    join("jsmith1", "researcher")
    page = invite(admin, typed)
    assert re.findall(r"a slip for (\S+)\?", page) == ([meant] if meant else [])
    assert bool(physicians()) == (meant is None)
    assert len(links_in(invite(admin, typed, as_typed=""))) == len(typed.split())


def test_command_says_what_it_changed_and_mails_no_doubtful_address(project, settings, mailoutbox):
    def add(role):
        said = io.StringIO()
        call_command("add_member", "ann@gmial.com", project="p", role=role, mail=True, stdout=said, stderr=said)
        return said.getvalue()

    settings.SENDS_MAIL = True
    assert ("a slip for ann@gmail.com" in add("physician"), len(mailoutbox)) == (True, 0)
    assert ("already, as physician" in add("admin"), len(mailoutbox)) == (True, 1)


def test_a_new_link_ends_the_earlier_ones_and_leaves_the_invitation(admin, project):
    pages = [invite(admin, "ann@example.test", message="My words") for _ in range(2)]
    pages.append(admin.post(f"{PAGE}{project.members.latest('pk').pk}/", {"renew": ""}).text)
    assert [Client().get(links_in(page)[0]).status_code for page in pages] == [410, 410, 200]
    assert "My words" in pages[-1]


def test_mailed_link_is_not_shown_and_signs_in(admin, settings, mailoutbox):
    settings.SENDS_MAIL = True
    assert links_in(invite(admin, "a@example.test", by_mail="on")) == []
    (letter,) = mailoutbox
    assert letter.to == ["a@example.test"]
    assert Client().post(links_in(letter.body)[0]).url == "/projects/p/"


@pytest.mark.parametrize(("failure", "shown"), [(SMTPRecipientsRefused({}), 1), (ConnectionError(), 2)])
def test_links_that_could_not_be_mailed_are_shown(admin, settings, monkeypatch, failure, shown):
    def send(self, letters):
        if letters[0].to == ["a@example.test"]:
            raise failure

    settings.SENDS_MAIL = True
    monkeypatch.setattr(EmailBackend, "send_messages", send)
    page = invite(admin, "a@example.test b@example.test", by_mail="on")
    assert page.count("The mail was not sent") == len(links_in(page)) == shown


def test_admin_sets_specialties_and_languages(admin, join):
    page = f"{PAGE}{join('ann').member.pk}/"
    form = {"role": "physician", "specialties": ["cardiology", "general surgery"]}
    assert "not a known language" in admin.post(page, form | {"languages": "Spanich"}).text
    listed = admin.post(page, form | {"languages": "Spanish, am,"}, follow=True).text
    assert "<td>cardiology, general surgery</td>" in listed
    assert "<td>am, Spanish</td>" in listed


def test_physician_who_leaves_loses_access_at_once_and_their_labels_stay(admin, join, load, project):
    load([rows.answered(0)], "--run", "run")
    opening.open_study(project, opening.StudyPlan())
    ann = Desk(join("ann"))
    ann.grade("yny")
    (unused,) = links_in(invite(admin, "ann@example.test"))
    admin.post(f"{PAGE}{ann.member.pk}/", {"remove": ""})
    assert (ann.client.get(ann.url).status_code, ann.post("sync/", actions=[]).status_code) == (404, 404)
    assert (Client().post(unused).status_code, counted(project)) == (410, "yny")
    invite(admin, "ann@example.test")
    assert "You have submitted 1 response" in ann.page()


def test_admin_cannot_remove_or_demote_themselves(admin, project):
    admin.post(f"{PAGE}{admin.member.pk}/", {"remove": "", "role": "physician"})
    assert project.members.values_list("role", "is_active").get() == ("admin", True)


def test_only_admins_invite(join):
    assert join("res", "researcher").post(PAGE, {"emails": "a@example.test", "role": "admin"}).status_code == 403


def test_a_corrected_address_takes_the_place_and_the_wrong_one_loses_it(admin, join, project):
    wrong = join("an")
    page = admin.post(f"{PAGE}{wrong.member.pk}/", {"readdress": "", "email": "Ann@example.test"})
    assert len(links_in(page.text)) == 1
    member = project.members.get(user__email="ann@example.test")
    assert (member.rater_id, project.members.count(), project.raters.count()) == (wrong.member.rater_id, 2, 2)
    assert wrong.get("/projects/p/").status_code == 404
    taken = admin.post(f"{PAGE}{member.pk}/", {"readdress": "", "email": "admin@example.test"})
    assert "a member of this project already" in taken.text


def test_a_physician_from_a_sheet_is_renamed_and_keeps_their_labels(admin, bring, project):
    bring(f"{HEADER}r1,Fever,Dr An,yes\nr1,Fever,Dr Bob,no\n")
    misspelt = {"rename": "", "physician": project.raters.get(name_in_sheet="Dr An").pk}
    assert "Another physician is called" in admin.post(PAGE, misspelt | {"name": "dr bob"}).text
    admin.post(PAGE, misspelt | {"name": "Dr Ann"})
    bring(f"{HEADER}r1,Fever,Dr Ann,yes\n")
    assert project.imports.latest("pk").added == {}
