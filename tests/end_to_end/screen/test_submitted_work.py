"""What is submitted stays as it was submitted, and all the time that it took is credited."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.end_to_end.screen.clinic import RICH_RESPONSE


def hours(screen):
    """In seconds."""
    screen.says("✓ Saved")
    with screen.clinic.owner.open(screen.clinic.url(screen.project, "studies/")) as listing:
        study = re.search(r"/studies/(\d+)/", listing.read().decode())[1]
    with screen.clinic.owner.open(screen.clinic.url(screen.project, f"studies/{study}/hours.csv")) as reply:
        rows = csv.DictReader(io.StringIO(reply.read().decode("utf-8-sig")))
        return 3600 * sum(float(row["active_hours"]) for row in rows if row["physician"] == screen.email)


def test_a_key_on_a_second_device_leaves_the_submission_alone(screen, sign_in):
    other = sign_in(screen.clinic.link(screen.project, screen.email))
    other.goto(screen.clinic.url(screen.project))
    other.wait_for_selector("[data-item] .answer[data-outcome]")
    screen.press("n", "n", "n")
    screen.submit()
    screen.says("✓ Saved")
    other.keyboard.press("y")
    expect(other.locator("#toast")).to_contain_text("those answers stand")
    assert screen.labels() == ["false"] * 3


def test_a_correction_that_is_not_submitted_changes_nothing(screen):
    screen.press("n", "n", "n")
    screen.submit()
    screen.says("✓ Saved")
    screen.page.get_by_role("link", name="My work").click()
    screen.page.locator(".card a").click()
    screen.ready().press("y")
    screen.says("Changes not submitted")
    screen.page.on("dialog", lambda dialog: dialog.accept())
    screen.page.go_back()
    assert screen.labels() == ["false"] * 3


def test_instructions_and_reading_before_a_reload_or_a_visit_are_in_the_hours(arrive):
    screen = arrive("large")
    screen.page.clock.install()
    screen.page.reload()
    screen.page.clock.fast_forward(20_000)
    screen.page.get_by_role("button", name="I have read this").click()
    screen.ready().page.clock.fast_forward(30_000)
    screen.page.reload()
    screen.ready().page.clock.fast_forward(40_000)
    screen.page.get_by_role("link", name="My work").click()
    screen.page.wait_for_function("() => localStorage.length === 0")
    assert hours(screen) == pytest.approx(95, abs=6)


def test_quote_takes_only_what_is_highlighted(screen):
    screen.page.locator(".response .prose p").select_text()
    screen.page.get_by_role("button", name="Quote").click()
    screen.press("y", "q")
    expect(screen.page.locator("#toast")).to_contain_text("Highlight a passage")
    assert [bool(text) for text in screen.history("evidence")] == [True, True]


def test_a_comparison_that_was_never_shown_leaves_a_correction_counting(arrive):
    screen = arrive("compare").ready()
    screen.page.wait_for_load_state("networkidle")
    screen.page.context.set_offline(True)
    screen.press("n", "n", "n", "Enter")
    screen.says("cannot be reached")
    screen.submit()
    screen.page.context.set_offline(False)
    screen.says("✓ Saved")
    screen.page.get_by_role("link", name="My work").click()
    screen.page.locator(".card a").click()
    screen.ready().press("y", "Enter")
    expect(screen.page.locator("#stage")).to_have_attribute("data-phase", "comparing")
    assert screen.labels() == ["true", "false", "false"]


def test_a_comparison_comes_once_the_connection_is_back(arrive):
    screen = arrive("compare").ready()
    screen.page.context.set_offline(True)
    screen.press("n", "n", "n", "Enter")
    screen.says("cannot be reached")
    screen.page.context.set_offline(False)
    expect(screen.page.locator("#stage")).to_have_attribute("data-phase", "comparing")


def test_one_key_shows_the_exact_text(arrive):
    screen = arrive("large")
    screen.page.get_by_role("button", name="I have read this").click()
    response = screen.ready().page.locator(".response .prose")
    screen.press("x")
    assert response.inner_text().strip() == RICH_RESPONSE.strip()
    screen.press("x")
    expect(response.locator("table")).to_have_count(1)
