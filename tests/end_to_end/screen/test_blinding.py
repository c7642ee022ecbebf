import pytest
from playwright.sync_api import expect

from tests.end_to_end.screen.clinic import EXPLANATION, GRADER, MODEL, POINTS

COLLEAGUES_NOTE = "A colleague's own view"


def record(page):
    """Every header and byte that the server sends this page."""
    received = []

    def relay(route):
        reply = route.fetch()
        received.append(f"{reply.headers} {reply.text()}")
        route.fulfill(response=reply)

    page.route("**/*", relay)
    return received


@pytest.mark.parametrize("mode", ["blind", "compare"])
def test_no_byte_sent_holds_what_must_stay_hidden(arrive, clinic, mode):
    colleague = arrive(mode).ready()
    response = colleague.response
    colleague.page.keyboard.type(f"c{COLLEAGUES_NOTE}")
    colleague.press("Escape", *"yyn")
    colleague.submit()
    colleague.says("✓ Saved")

    screen = arrive(mode).ready()
    received = record(screen.page)
    with screen.page.expect_response("**/review/next/"):
        screen.page.reload()
    assert screen.response == response
    screen.press(*"nyn")
    screen.says("✓ Saved")
    assert not any(EXPLANATION in sent or 'class=\\"opinion\\"' in sent for sent in received)

    if mode == "compare":
        screen.press("Enter")
        expect(screen.page.locator(".opinion")).to_be_visible()
    screen.submit()
    screen.says("✓ Saved")
    screen.page.goto(clinic.url(mode, "review/submitted/"))
    screen.page.get_by_role("link", name="Question").click()
    screen.ready().page.unroute_all(behavior="wait")

    everything = "".join(received)
    assert "Criterion" in everything
    assert everything.count(EXPLANATION) == (1 if mode == "compare" else 0)
    hidden = [MODEL, GRADER, "s own view", colleague.name, colleague.email, *(str(abs(p)) for p in POINTS)]
    assert [secret for secret in hidden if secret in everything] == []
