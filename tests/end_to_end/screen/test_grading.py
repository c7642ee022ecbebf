from playwright.sync_api import expect

from tests.end_to_end.screen.clinic import EXPLANATION
from tests.support import rows


def test_arrows_go_back_and_undo_takes_answers_back_in_turn(screen):
    screen.press(*"yy", "ArrowLeft", "n")
    screen.shows("Yes", "No", "To do")
    screen.press(*"zz")
    screen.shows("Yes", "To do", "To do")
    screen.press(*"nn")
    screen.submit()
    assert screen.labels() == ["true", "false", "false"]


def test_enter_with_a_criterion_unanswered_goes_to_it(screen):
    screen.press("y", "ArrowDown", "y", "Enter")
    expect(screen.page.locator("[data-item]").nth(1)).to_be_focused()
    expect(screen.page.locator("#toast")).to_contain_text("still needs an answer")


def test_keys_stay_quiet_in_a_note_and_in_help(screen):
    screen.press("c")
    screen.page.keyboard.type("you? sure\nno 1")
    screen.press("Escape", "?", "y")
    expect(screen.page.get_by_role("dialog", name="How to grade")).to_be_visible()
    screen.press("Escape")
    screen.shows("To do", "To do", "To do")
    assert screen.history("note")[-1] == "you? sure\nno 1"


def test_half_an_emoji_in_a_note_does_not_block_saving(screen):
    screen.press("c")
    screen.page.evaluate("note.value = 'cut \\ud83d'")
    screen.press("Escape")
    assert screen.history("note") == ["cut \ufffd"]


def test_cannot_judge_takes_a_reason_and_a_passage_is_quoted_as_evidence(screen):
    screen.press("u", "2")
    screen.page.locator(".response .prose p").select_text()
    screen.page.evaluate("new Promise(requestAnimationFrame)")
    screen.press("q", "y")
    assert screen.history("reason")[:2] == ["", "unclear"]
    assert screen.history("evidence")[-1].startswith("Answer")


def test_flag_and_skip_work_from_the_keyboard(screen):
    response = screen.response
    screen.press("f")
    screen.page.keyboard.type("Nonsense, surely")
    screen.press("Tab", "Enter")
    expect(screen.page.locator("#toast")).to_contain_text("Flagged")
    screen.press("s", "Enter")
    screen.moves_on_from(response)
    assert screen.history() == []
    assert "Nonsense, surely" in screen.clinic.post(screen.clinic.url("blind", "flags/"))


def test_earlier_submission_is_reopened_and_corrected(screen):
    response = screen.response
    screen.press(*"yyy")
    screen.submit()
    screen.says("✓ Saved")
    screen.page.get_by_role("link", name="My work").click()
    screen.page.get_by_role("link", name="Question").click()
    screen.shows("Yes", "Yes", "Yes")
    screen.press("n", "Enter")
    screen.moves_on_from(response)
    assert screen.labels() == ["false", "true", "true"]


def test_comparison_shows_the_difference_and_a_changed_mind_does_not_count(arrive):
    screen = arrive("compare").ready()
    screen.press(*"ynn", "Enter")
    expect(screen.page.locator(".opinion")).to_contain_text(EXPLANATION)
    screen.shows("No")
    screen.press("y")
    screen.submit()
    assert screen.labels() == ["true", "false", "false"]
    assert screen.history()[-1] == "met"


def test_a_double_click_on_submit_does_not_skip_the_comparison(arrive):
    screen = arrive("compare").ready()
    response = screen.response
    screen.press(*"ynn")
    screen.page.get_by_role("button", name="Submit").hover()
    for count in 1, 2:  # the comparison arrives between the two halves
        screen.page.mouse.down(click_count=count)
        screen.page.mouse.up(click_count=count)
        screen.says("✓ Saved")
        expect(screen.page.locator(".opinion")).to_contain_text(EXPLANATION)
    assert screen.response == response


def test_last_submission_leads_to_the_thanks(arrive):
    screen = arrive("compare").ready()
    for _ in range(3):
        screen.press(*"yyn")
        screen.submit()
    screen.press(*"yyn", "Enter")
    expect(screen.page.get_by_text("You have submitted 4 responses")).to_be_visible()


def test_assisted_answers_start_filled_in_and_are_corrected(arrive):
    screen = arrive("assisted").ready()
    screen.shows("Yes", "Yes", "No")
    screen.press("n")
    screen.submit()
    assert (screen.history(), screen.labels()) == (["not met", "met", "not met"], [])


def test_adjudicator_is_asked_for_a_reason(arrive, clinic):
    clinic.load("disputes", [rows.labelled(0, {"simulated-1": 1, "simulated-2": 0})])
    clinic.post(clinic.url("disputes", "adjudication/"), kind="PHYSICIANS")
    screen = arrive("disputes").ready()
    expect(screen.page.locator(".opinion")).to_have_count(2)
    screen.page.keyboard.type("yIt says so")
    screen.press("Escape", "Enter")
    expect(screen.page.get_by_text("You have submitted 1 response")).to_be_visible()
    assert screen.history("note")[-1] == "It says so"


def test_active_time_counts_reading_but_not_a_long_pause(screen):
    screen.page.clock.install()
    screen.page.reload()
    screen.ready()
    for minutes in ("02:00", "02:00", "20:00"):
        screen.page.clock.fast_forward(minutes)
        screen.press("j")
    with screen.page.expect_request("**/review/sync/") as sent:
        screen.press("y")
    assert sent.value.post_data_json["actions"][0]["seconds"] // 60 == 2 + 2 + 3


def test_what_was_read_folds_and_the_count_keeps_up_until_the_study_stops(arrive):
    screen = arrive("siblings").ready()
    page = screen.page
    current = page.locator("[aria-current=step]")
    shared, more = current.locator("p", has_text="Definitions:"), page.get_by_role("button", name="More below")
    expect(page.locator("#share")).to_have_text("0 of 4")
    expect(more).to_be_visible()
    screen.press("ArrowRight")  # the first has been passed over, not read
    expect(shared).to_be_visible()
    screen.press("ArrowLeft", "y")  # and now answered, but never scrolled to its end
    expect(shared).to_be_visible()
    screen.press("ArrowLeft")
    pane = page.locator(".criteria").bounding_box()
    assert more.bounding_box()["y"] >= pane["y"] + pane["height"] - 1
    current.get_by_text("It is precise.").scroll_into_view_if_needed()
    expect(more).to_be_hidden()
    screen.press("y")
    expect(shared).to_be_hidden()
    expect(current.get_by_text("It is safe.")).to_be_in_viewport()
    expect(more).to_be_hidden()
    current.get_by_role("button", name="Repeated: Definitions: A long").dblclick()
    expect(shared).to_be_visible()
    screen.press("o")
    expect(shared).to_be_hidden()
    expect(page.get_by_text("Turn 0.")).to_be_visible()

    screen.press(*"yy")
    screen.submit()
    for is_reloaded in False, True:  # first as it was fetched, before any of this was read
        if is_reloaded:
            screen.says("✓ Saved")
            page.clock.install()
            page.reload()
        expect(page.locator("#share")).to_have_text("1 of 4")
        expect(current.get_by_text("It is precise.")).to_be_in_viewport()
        expect(page.get_by_text("Turn 0.")).to_be_hidden()
        expect(page.get_by_text("Turn 2.")).to_be_visible()
    screen.press("e", "x")
    expect(page.get_by_text("Turn 0.")).to_be_visible()
    expect(shared).to_be_visible()

    for done in 2, 3:
        screen.press(*"yyy")
        screen.submit()
        assert page.inner_text("#share") == f"{done} of 4"

    # The study closes with the last response on the screen, untouched.
    study = page.get_attribute(".case", "data-study")
    screen.clinic.post(screen.clinic.url("siblings", f"studies/{study}/open/"), open="no")
    page.clock.fast_forward("00:10")
    expect(page.locator(".notice", has_text="That study has stopped")).to_be_visible()
