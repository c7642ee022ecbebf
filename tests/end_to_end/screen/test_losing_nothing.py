"""Each way in which work could be lost or doubled."""

import pytest
from playwright.sync_api import expect

from tests.end_to_end.screen.clinic import Screen

SYNC = "**/review/sync/"
YES_NO_YES = ["met", "not met", "met"]


@pytest.fixture
def screen(screen):
    """Intercepted from its load on, since a request can slip past a page's first route; the next case is fetched."""
    screen.page.goto("about:blank")
    screen.page.route("**/nowhere", lambda route: route.abort())
    with screen.page.expect_response("**/review/next/") as fetched_ahead:
        screen.page.goto(screen.clinic.url(screen.project))
    fetched_ahead.value.finished()
    return screen.ready()


def cut_off(screen):
    screen.page.route(SYNC, lambda route: route.abort())


def sign_in_again(screen, email):
    """In another tab, as the status line's link does."""
    tab = screen.page.context.new_page()
    tab.goto(screen.clinic.link(screen.project, email))
    tab.get_by_role("button", name="Sign in").click()
    tab.wait_for_url(lambda url: "/accounts/" not in url)
    tab.goto(screen.clinic.url(screen.project))
    tab.wait_for_selector("[data-response-id]")
    tab.close()


def test_reload_keeps_the_answers_the_place_and_a_note_being_typed(screen):
    response = screen.response
    screen.press("y", "c")
    screen.page.keyboard.type("Half a thou")
    screen.page.reload()
    screen.shows("Yes", "To do", "To do")
    expect(screen.page.locator("[aria-current=step] .own")).to_have_text("Half a thou")
    assert screen.response == response
    assert screen.history("note")[-1] == "Half a thou"


def test_answers_of_a_tab_closed_before_they_were_sent_go_with_the_next_visit(screen):
    cut_off(screen)
    screen.press(*"yn")
    screen.says("Your answers are kept on this device")
    screen.page.close()
    later = screen.in_new_tab()
    later.shows("Yes", "No", "To do")
    assert later.history() == ["met", "not met"]


def test_submission_of_a_closed_tab_is_not_asked_for_again(screen):
    response = screen.response
    cut_off(screen)
    screen.press(*"yny", "Enter")
    screen.page.close()
    later = screen.in_new_tab()
    later.moves_on_from(response)
    assert later.labels() == ["true", "false", "true"]


@pytest.mark.parametrize("gone", ["sessionid", None])
def test_expired_sign_in_keeps_answers_until_the_physician_signs_in_again(screen, gone):
    screen.page.context.clear_cookies(name=gone)
    screen.press(*"yny")
    screen.says("Not saved yet: you are signed out")
    sign_in_again(screen, screen.email)
    assert screen.history() == YES_NO_YES


def test_colleague_signing_in_on_the_same_computer_neither_takes_nor_loses_answers(screen):
    sign_in_again(screen, screen.clinic.new_email())
    screen.press(*"yny")
    screen.says("someone else has signed in")
    sign_in_again(screen, screen.email)
    assert screen.history() == YES_NO_YES


def test_grading_goes_on_through_a_dropped_connection(screen):
    screen.page.context.set_offline(True)
    screen.press(*"yny")
    screen.submit()
    screen.press("n")
    screen.says("Not saved yet: the server cannot be reached")
    screen.page.context.set_offline(False)
    assert screen.history() == [*YES_NO_YES, "not met"]
    assert screen.labels() == ["true", "false", "true"]


def test_answer_whose_reply_was_lost_is_stored_once(screen):
    def lose_reply(route):
        route.fetch()
        route.abort()

    screen.page.route(SYNC, lose_reply, times=2)
    screen.press(*"yny")
    assert screen.history() == YES_NO_YES


def test_page_from_a_proxy_is_not_taken_for_saved(screen):
    screen.page.route(SYNC, lambda route: route.fulfill(body="<h1>Please accept the terms</h1>"))
    screen.press("y")
    screen.says("Not saved yet")
    screen.page.unroute(SYNC)
    assert screen.history() == ["met"]


def test_browser_without_storage_says_to_keep_the_tab_open(screen):
    screen.page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error() }})")
    screen.page.reload()
    cut_off(screen.ready())
    screen.press("y")
    screen.says("Keep this tab open")
    screen.page.unroute(SYNC)
    assert screen.history() == ["met"]


def test_double_submit_stores_one_set_of_labels_and_passes_nothing_over(screen):
    response = screen.response
    screen.press(*"yny", "Enter", "Enter")
    screen.moves_on_from(response)
    screen.shows("To do", "To do", "To do")
    assert screen.history() == YES_NO_YES


def test_second_tab_follows_the_first_and_doubles_nothing(screen):
    response = screen.response
    screen.press("y")
    other = screen.in_new_tab()
    other.press(*"ny")
    screen.shows("Yes", "No", "Yes")
    screen.submit()
    other.moves_on_from(response)
    assert other.response == screen.response
    assert screen.history() == YES_NO_YES


def test_response_finished_on_another_device_is_left_behind(screen, sign_in):
    response = screen.response
    phone = sign_in(screen.clinic.link("blind", screen.email))
    phone.goto(screen.clinic.url("blind"))
    phone.wait_for_selector("[aria-current=step]")
    with phone.expect_response(lambda reply: '"submit"' in (reply.request.post_data or "")):
        phone.keyboard.type("yny\n")
    screen.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    screen.moves_on_from(response)
    assert screen.history() == YES_NO_YES


def test_server_killed_and_restarted_loses_nothing(screen):
    site = screen.clinic.site
    screen.press("y")
    screen.says("✓ Saved")
    site.kill(site.server)
    try:
        screen.press(*"ny", "Enter")
        screen.says("Not saved yet")
    finally:
        site.serve()
    assert screen.history() == YES_NO_YES
    assert screen.labels() == ["true", "false", "true"]


def sign_in_as(screen, page):
    page.goto(screen.clinic.link("blind", screen.email))
    page.get_by_label("This is a shared computer").check()
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()
    page.goto(screen.clinic.url("blind"))


@pytest.fixture
def shared(browser, clinic):
    with browser.new_context() as context:
        context.clock.install()
        screen = Screen(clinic, "blind", clinic.new_email(), context.new_page())
        sign_in_as(screen, screen.page)
        yield screen.ready()


def fall_idle(page):
    """The server's clock cannot be put forward, so the session is ended by hand."""
    page.context.clear_cookies(name="sessionid")
    page.clock.fast_forward("15:01")


def test_an_idle_screen_is_cleared_and_loses_neither_an_answer_nor_a_correction(shared):
    page = shared.page
    shared.press("y")
    with page.expect_response(lambda reply: reply.url.endswith("/accounts/idle/") and reply.request.method == "POST"):
        page.clock.fast_forward("00:30")
    page.route("**/review/sync/", lambda route: route.abort())
    shared.press("n")
    fall_idle(page)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.unroute("**/review/sync/")
    sign_in_as(shared, page)
    shared.shows("Yes", "No", "To do")
    shared.press("y")
    shared.submit()
    shared.says("✓ Saved")

    page.get_by_role("link", name="My work").click()
    page.get_by_role("link", name="Question").click()
    shared.ready().press("n")
    fall_idle(page)
    expect(page.get_by_role("heading", name="You were signed out")).to_be_visible()
    expect(page.locator(".response")).to_be_hidden()
    shared.press("y")  # a passer-by
    sign_in_as(shared, page.context.new_page())
    page.evaluate("dispatchEvent(new Event('focus'))")
    shared.shows("No", "No", "Yes")
