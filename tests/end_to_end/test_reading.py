"""The demo's reports, as a researcher reads them in a browser."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.end_to_end.screen.test_access import check
from tests.support import sites

DESK = {"width": 1360, "height": 900}
REPORTS = ["", "agreement/", "runs/", "runs/1/", "runs/charts/", "trials/1/report/"]


@pytest.fixture(scope="module")
def reader(browser, migrated):
    with sites.temporary_site(os.environ.get("TEST_DATABASE_URL", ""), like=migrated) as site:
        context = browser.new_context(base_url=f"{site.url}/projects/demo/", viewport=DESK)
        page = context.new_page()
        page.goto(site.serve(with_demo=True))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/accounts/" not in url)
        yield context, site
        context.close()


@pytest.fixture
def page(reader):
    """A script error, anything that the page's policy blocks, or a request to another host fails the test."""
    context, site = reader
    opened, faults = context.new_page(), []
    opened.on("pageerror", faults.append)
    opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    opened.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
    yield opened
    opened.close()
    assert faults == []


def test_the_main_reports_are_short_and_accessible(page):
    for path in REPORTS:
        page.goto(f"./{path}")
        expect(page.locator(".awaited")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollHeight") < 2000, path
        check(page)


def test_on_a_phone_in_the_dark_the_conclusion_is_in_the_top_half(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme="dark")
    for path in "./", "agreement/":
        page.goto(path)
        box = page.locator("[data-conclusion=matches]").bounding_box()
        assert box["y"] + box["height"] < 844 / 2
    check(page)
    page.get_by_role("button", name="Menu").click()
    expect(page.get_by_role("link", name="Sign out")).to_be_visible()
    page.get_by_role("link", name="Scores", exact=True).click()
    expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible()


def test_a_filter_acts_at_once_is_in_the_address_and_survives_a_change_of_tab(page):
    page.goto("agreement/")
    page.get_by_text("Other measures").click()
    expect(page.get_by_role("cell", name="Sensitivity")).to_be_visible()
    page.evaluate("window.isSamePage = true")
    page.get_by_label("Grader", exact=True).select_option("simulated-lenient@1")
    expect(page.locator("[data-conclusion=below]")).to_be_visible()
    expect(page.get_by_role("row", name="Macro F1 0.657")).to_be_visible()
    page.get_by_role("link", name="Axis", exact=True).click()
    expect(page.get_by_text("Agreement by axis")).to_be_visible()
    assert page.evaluate("window.isSamePage")
    assert re.search(r"\?grader=simulated-lenient%401&criteria=consensus&by=axis$", page.url)
    page.get_by_role("link", name="Blind spots").click()
    page.get_by_role("link", name="The answer").click()
    expect(page.get_by_text("Agreement by axis")).to_be_visible()
    page.get_by_role("link", name="Scores", exact=True).click()
    expect(page.locator("[data-standing=below]")).to_be_visible()
    page.get_by_label("Judged by", exact=True).select_option("model-labelled@1")
    expect(page.locator("[data-standing=matches]")).to_be_visible()
    page.go_back()
    expect(page.locator("[data-standing=below]")).to_be_visible()
    assert "simulated" not in page.evaluate("JSON.stringify([{...localStorage}, sessionStorage['htmx-history-cache']])")


def test_a_table_sorts_under_its_overall_row_and_a_mark_leads_to_its_cases(page):
    page.goto("agreement/")
    differences = page.locator("#breakdown td.drawn")
    for is_descending in True, False:
        page.get_by_role("button", name="Grader minus physicians").click()
        overall, *parts = (float(cell.get_attribute("data-value")) for cell in differences.all())
        assert (round(overall, 3), parts) == (0.063, sorted(parts, reverse=is_descending))
    page.get_by_role("row", name="Global health").locator("circle").click()
    expect(page.locator(".chip")).to_have_text("Theme: Global health")


def test_disagreements_are_read_by_key_across_pages_and_ticks_come_along(page):
    page.goto("agreement/items/?kind=disagreement")
    rows, opened = page.locator(".records a"), page.locator(".record")
    page.keyboard.press("x")
    page.keyboard.type("jjjk")
    third = re.search(r"item=(\d+)", rows.nth(2).get_attribute("hx-get"))[1]
    expect(opened.locator(f"#item-{third}")).to_contain_text("model-labelled")
    expect(page).to_have_url(re.compile(f"open={third}$"))
    page.reload()
    expect(opened.locator(f"#item-{third}")).to_be_visible()
    check(page)
    rows.last.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#place")).to_have_text("51")
    expect(page.locator("#ticks output")).to_have_text("1 ticked")
    page.keyboard.press("x")
    page.get_by_role("button", name="Have a further physician decide").click()
    expect(page.get_by_text("2 items sent")).to_be_visible()
    expect(page.locator("#ticks output")).to_have_text("0 ticked")
    page.go_back()
    expect(page.locator(".records :checked")).to_have_count(0)


def test_a_record_or_a_fold_that_cannot_be_loaded_says_so(page):
    page.route(re.compile(r"/responses/|section="), lambda route: route.abort())
    page.goto("agreement/items/")
    page.keyboard.press("j")
    expect(page.locator("#record")).to_contain_text("could not be loaded")
    page.goto("agreement/")
    page.get_by_text("Other measures").click()
    for shown in "This could not be loaded", "The site did not answer":
        expect(page.get_by_text(shown)).to_be_in_viewport()


def test_search_answers_while_one_types_and_loses_no_letter(page):
    page.goto("search/")
    box = page.get_by_label("Words or an ID")
    box.press_sequentially("che")
    expect(page.get_by_role("heading", name="Criteria")).to_be_visible()
    page.keyboard.type("st pain")
    expect(page).to_have_url(re.compile(r"q=chest(%20|\+)pain$"))
    expect(box).to_be_focused()


def test_a_job_moves_in_its_list_without_a_reload(page):
    page.goto("graders/")
    page.get_by_role("button", name="Run a simple grader").click()
    page.goto("jobs/")
    page.evaluate("window.isSamePage = true")
    expect(page.locator("[data-state=done]")).to_contain_text("Done", timeout=60_000)
    assert page.evaluate("window.isSamePage")
