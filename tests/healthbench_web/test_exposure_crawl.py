"""No page tells a reader of judgments on a conversation without recording that."""

import html
import random
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import pytest
from django.core.cache import caches
from django.db import transaction

from grading.answering.variants import twin_name
from reviews.datasets import conversations
from reviews.models import Conversation, Dataset, Entry, Exposure, Judgment, Response, Run, Study
from reviews.people import tokens
from reviews.studies import adjudication, opening
from tests.healthbench_web.test_access import RULES, TOKEN, address, project_routes
from tests.support import rows
from tests.support.desk import Desk

# Each conversation's number is in its text, its id, its criteria and their explanations.
MENTION = re.compile(r"\b(?:Question |Put |Criterion |Why |q)(\d)\b")
# The overview's recent activity names the conversation of a vetting task, which has no judgments.
NOISE = re.compile(r'name="csrfmiddlewaretoken" value="\w+"|\d{4}-\d\d-\d\d[T ][\d:.+Z]+|Finished a task .*')


class Page(NamedTuple):
    text: str
    # The conversations to which reading it recorded an exposure.
    recorded: set[str]


def visit(client, url):
    with transaction.atomic():
        reply = client.get(url)
        seen = Exposure.objects.filter(rater=client.member.rater_id)
        prompts = seen.values_list("response__conversation__messages", flat=True)
        recorded = {number for prompt in prompts for number in MENTION.findall(str(prompt))}
        text = reply.getvalue().decode() if reply.status_code == 200 else ""
        transaction.set_rollback(True)
    return Page(NOISE.sub("", text), recorded)


def leads(url, page):
    """Its links, and each choice in its drop-downs."""
    found = [urljoin(url, html.unescape(link)) for link in re.findall(r'(?:href|hx-get)="([/?][^"#]*)', page)]
    for name, options in re.findall(r'<select name="(\w+)"[^>]* id="choose-.*?>(.*?)</select>', page, re.S):
        values = re.findall(r'value="([^"]+)"', options)
        found += [urljoin(url, "?" + urlencode({name: html.unescape(value)})) for value in values]
    return [link for link in found if link.startswith("/projects/p/")]


def kind_of(url):
    """One page of each kind is enough. Ids and the filters that only narrow a page make no other kind."""
    parts = urlsplit(url)
    choices = frozenset(
        pair for pair in parse_qsl(parts.query) if pair[0] in ("kind", "format", "table", "flips", "section")
    )
    return re.sub(r"/\d+", "/N", parts.path).removeprefix("/projects/p/"), choices


def crawl(client, starts):
    pages, kinds, waiting = {}, set(), list(starts)
    for url in waiting:
        if kind_of(url) not in kinds and url not in pages:
            pages[url] = visit(client, url)
            if pages[url].text:
                kinds.add(kind_of(url))
                waiting += leads(url, pages[url].text)
    return {url: page for url, page in pages.items() if page.text}


@pytest.fixture
def judged(project, load, admin, join, add_run, do_task):
    """Runs with verdicts, a run on a variant, labels, and adjudications."""
    load([rows.conversation(n) for n in range(3)])
    for name, verdicts in {"a": "yyn/ynn yyn/yyn nnn", "b": "ynn nyn yyy", "c": "ynn yny nyy"}.items():
        add_run(name, verdicts)
    load([{"variant_of": "q0", "kind": "reworded", "prompt": [{"role": "user", "content": "Put 0"}]}])
    do_task(join("vetter"), decision="accept", turn0="Put 0")
    variant = project.datasets.get(name="main variants").entries.get().conversation
    add_run(twin_name(project.runs.get(name="a")), "nnn", dataset="main variants", prompt_ids=[variant.prompt_id])
    opening.open_study(project, opening.StudyPlan(run="a", seed=1))
    for name, keys in {"ann": "yyn", "bob": "nyn"}.items():
        Desk(join(name)).grade_all(keys, note="A note")
    adjudication.send(project, [adjudication.Dispute.PHYSICIANS], limit=2, actor=admin.member.user)
    Desk(join("cat")).grade_all("y", note="A reason")
    conversations.detect_languages(project)


def test_a_page_that_names_a_conversation_and_changes_with_the_judgments_records_an_exposure(judged, admin):
    admin.defaults["HTTP_AUTHORIZATION"] = f"Bearer {tokens.issue(admin.member, 'Crawl')}"
    first_ids = {model.objects.earliest("pk").pk for model in (Conversation, Dataset, Entry, Response, Run, Study)}
    every_route = [*project_routes(), *RULES[TOKEN]]
    starts = [address(route, number=pk) for route in every_route for pk in sorted(first_ids)]
    before = crawl(admin, ["/projects/p/search/?q=0", *starts])
    rng = random.Random(1)
    for pk in Judgment.objects.filter(outcome__in=[0, 1]).order_by("pk").values_list("pk", flat=True):
        Judgment.objects.filter(pk=pk).update(outcome=rng.randrange(2))
    caches["figures"].clear()

    recording, silent = set(), set()
    for url, page in before.items():
        named = set(MENTION.findall(page.text))
        if named and visit(admin, url).text != page.text:
            (silent if named - page.recorded else recording).add(kind_of(url)[0])
    # Its counts change. Of a decided item it gives the criterion, and not which way anybody judged it.
    assert silent == {"adjudication/"}
    assert recording == {
        *("agreement/items/", "responses/N/", "rubrics/work/", "/api/v1/labels", "/api/v1/verdicts"),
        *("runs/N/failures/", "runs/compare/N/", "runs/compare/changes/", "runs/robustness/", "studies/N/remarks/"),
    }
