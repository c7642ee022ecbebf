"""Editing rubrics and doing tasks without a browser: forms are sent back as they were drawn, with changes."""

import io
import re
from html.parser import HTMLParser

from django.core.files.uploadedfile import SimpleUploadedFile

from healthbench_web.forms import task_kinds
from reviews.curation import authoring
from reviews.datasets import rubrics, versions
from reviews.models import CurationTask, Entry, Origin

RUBRICS, TASKS = "/projects/p/rubrics/", "/projects/p/review/tasks/"
CONFIRMED = {"confirmed": ""}
ACCEPT = {"decision": "accept"}
VETTED = ACCEPT | dict.fromkeys(task_kinds.CHECKS, "on")


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.inside = {}, None

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag in ("textarea", "select"):
            self.inside = tag, given["name"]
        elif tag == "option" and ("selected" in given or self.inside[1] not in self.values):
            self.values[self.inside[1]] = given["value"]
        elif tag == "input" and ("checked" in given or given.get("type") not in ("checkbox", "radio", "file")):
            self.values[given["name"]] = given.get("value", "on" if "checked" in given else "")

    def handle_data(self, data):
        if self.inside and self.inside[0] == "textarea":
            self.values[self.inside[1]] = re.sub(r"\r?\n", "\r\n", data.removeprefix("\n"))

    def handle_endtag(self, tag):
        if self.inside and tag == self.inside[0]:
            self.inside = None


def fields_of(page):
    """What a browser would send from this page's forms, untouched."""
    parser = _Fields()
    parser.feed(page.text)
    return parser.values


def pressed(page, name):
    """The field that pressing this button adds."""
    return {name: re.search(rf'<button[^>]* name="{name}" value="(\w+)"', page.text)[1]}


def press(client, url, button, /, **fields):
    """Open a page, and press this button of a form that posts back to it."""
    return client.post(url, pressed(client.get(url), button) | fields)


def newest_entry(prompt_id):
    return Entry.objects.filter(conversation__prompt_id=prompt_id).latest("dataset")


def rubric(prompt_id):
    """Its texts and points in the newest dataset."""
    return [(line.criterion, line.points) for line in rubrics.lines_of(newest_entry(prompt_id).rubric_id)]


class Editor:
    """A tab that is open on a rubric."""

    def __init__(self, client, prompt_id):
        self.client, self.url = client, f"{RUBRICS}edit/{newest_entry(prompt_id).pk}/"
        self.fields = fields_of(client.get(self.url)) | {"reason": "Clearer"}

    def review(self, **changes):
        self.fields |= changes
        return self.client.post(self.url, self.fields)

    def save(self, **changes):
        return self.client.post(self.url, pressed(self.review(**changes), "save") | self.fields, follow=True)


def publish(admin, name="main"):
    dataset = versions.newest(admin.member.project, name)
    url = f"{RUBRICS}datasets/{dataset.pk}/"
    admin.post(f"{url}publish/", pressed(admin.get(url), "seen") | CONFIRMED)
    dataset.refresh_from_db()
    return dataset


def propose(project, text="Is this rash serious?", tags=("theme:hedging", "language:en"), **more):
    return authoring.propose(project, "local", [{"role": "user", "content": text}], list(tags), Origin.MODEL, **more)


def take(client):
    """The task that the queue gives, or None."""
    found = re.search(r"tasks/(\d+)/", client.get(TASKS).url)
    return found and CurationTask.objects.get(pk=found[1])


def submit(client, task, **answers):
    url = f"{TASKS}{task.pk}/"
    return client.post(url, fields_of(client.get(url)) | answers)


def do(client, kind, **answers):
    task = take(client)
    assert task.kind == kind
    reply = submit(client, task, **answers)
    assert reply.status_code == 302, reply.context["form"].errors


def admit(writer, reviewer):
    """Take a vetted conversation into its dataset."""
    do(writer, authoring.WRITE, text0="Asks about fever.", points0="7")
    do(reviewer, authoring.REVIEW, **ACCEPT)


def picture(kind="PNG", mode="RGB", colour="red", size=(8, 6), **options):
    from PIL import Image

    out = io.BytesIO()
    Image.new(mode, size, colour).save(out, kind, **options)
    return SimpleUploadedFile(f"rash.{kind.lower()}", out.getvalue())
