"""No page of the demo shows a tag, a flag or a field's name as the files have it."""

import html
import re

import pytest

from grading import demo
from grading.demo import with_checklist
from healthbench_web.accounts import links
from tests.healthbench_web.test_exposure_crawl import kind_of

# What people wrote or must type, and what is not shown.
VERBATIM = re.compile(r'<(script|style|code|pre|textarea)\b.*?</\1>|<div class="prose".*?</div>|<[^>]+>', re.S)
RAW = re.compile(
    r"\b[a-z]+_[a-z_]+\b|\s--[a-z]+|\b(?:theme|axis|cluster|level|language):[a-z]|\bundefined\b|\b[Ff]rozen\b"
    r"|Matched difference|\bFloors\b|keyless|eval file|held-out|\bNone\b(?! is| given)"
)


@pytest.mark.parametrize(("made", "pages"), [(demo, 60), (with_checklist, 40)])
def test_every_page_is_in_plain_words(client, db, made, pages):
    owner = links.site_owner()
    home = f"/projects/{made.load(owner).slug}/"
    client.force_login(owner)
    waiting, kinds, found = [home, f"{home}search/?q=chest"], set(), {}
    for url in waiting:
        kind = kind_of(url)[0], *re.findall(r"\bby=\w+", url)
        if kind in kinds or "format=" in url or url.endswith((".csv", ".json", "/help/")):
            continue
        kinds.add(kind)
        page = (
            client.get(url, follow=True)
            if "/review/" in url
            else client.get(f"{url}{'&' if '?' in url else '?'}section=all")
        )
        assert page.status_code == 200, url
        found[url] = RAW.findall(html.unescape(VERBATIM.sub(" ", page.text)))
        for link in map(html.unescape, re.findall(r'href="(/projects/[^"#]+|\?by=[\w%:]+)', page.text)):
            waiting.append(link if link.startswith("/") else url.partition("?")[0] + link)
    assert len(found) > pages
    assert {url: words for url, words in found.items() if words} == {}
