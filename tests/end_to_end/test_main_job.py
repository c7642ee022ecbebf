"""From the printed link to the agreement report, through the pages alone."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.file_server import publishing
from tests.support.files import json_lines
from tests.support.model_server import verdict
from tests.support.rows import CLUSTER, conversation, labelled

# By conversation and criterion. Conversation 4 comes with the meta-evaluation, where two labels say "not met".
FIRST = {1: "yy", 2: "ny", 3: "ny"}
SECOND = {1: "yn", 2: "ny", 3: "yy"}
GRADER = {1: "yy", 2: "nn", 3: "ny", 4: "y"}
# Of 14 ordered pairs of physicians, 6 agree on "met", 4 on "not met", and 4 disagree.
PHYSICIANS_F1 = (12 / 16 + 8 / 12) / 2
# Against the 14 labels, the grader agrees on 5 "met" and 3 "not met", and disagrees on 6.
GRADER_F1 = (10 / 16 + 6 / 12) / 2
# The criteria are worth 5 and 3.
SCORE = (8 / 8 + 0 / 8 + 3 / 8) / 3
PATIENCE = 60_000


def example(number):
    rubric = [{"criterion": f"Criterion {number}.{n}", "points": p, "tags": [CLUSTER]} for n, p in enumerate((5, 3))]
    return conversation(number, rubrics=rubric)


def judge(received):
    number, criterion = map(int, re.search(r"Criterion (\d)\.(\d)", received.text).groups())
    return verdict(GRADER[number][criterion] == "y", f"The grader's reason on {number}.{criterion}")


def open_tab(page, area, tab=""):
    if page.viewport_size["width"] < 1025:
        page.get_by_role("button", name="Menu").click()
    page.get_by_role("navigation", name="Project").get_by_role("link", name=area, exact=True).click()
    if tab:
        page.get_by_role("navigation", name="In this area").get_by_role("link", name=tab, exact=True).click()


def wait_for_job(page):
    """Until the page has reloaded itself, which is when it offers what to do next."""
    expect(page.get_by_role("link", name=re.compile("Import other files|See the scores"))).to_be_visible(
        timeout=PATIENCE
    )
    expect(page.locator("#progress")).to_have_attribute("data-state", "done")


def import_files(page):
    open_tab(page, "Data", "Import")
    page.get_by_label("HealthBench: 5,000").check()
    page.get_by_label("The meta-evaluation").check()
    responses = json_lines({"prompt_id": f"q{n}", "completion": f"**Answer** {n}."} for n in FIRST)
    page.get_by_label("Upload files").set_input_files({"name": "mine.jsonl", "mimeType": "", "buffer": responses})
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()
    wait_for_job(page)


def invite_two_physicians(page):
    open_tab(page, "Settings", "Members")
    page.get_by_label("Email addresses").fill("first@example.test, second@example.test")
    page.get_by_role("button", name="Invite").click()
    return [page.get_by_label(f"{name}@example.test").input_value() for name in ("first", "second")]


def run_grader(page):
    open_tab(page, "Models")
    page.get_by_role("link", name="Make a grader").click()
    page.locator("[name=name]").fill("judge")
    page.locator("[name=model]").fill("scripted")
    page.get_by_role("button", name="Save grader").click()
    page.get_by_role("button", name="Start grading").click()
    wait_for_job(page)


def open_study(page):
    open_tab(page, "Studies")
    page.get_by_role("link", name="Open a study").first.click()
    page.get_by_role("link", name="Free form").click()
    page.locator("[name=run]").select_option("mine")
    page.get_by_label("Mode").select_option("compare")
    page.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Open study").click()
    page.wait_for_url(re.compile(r"/studies/\d+/"))


def grade_all(page, answers):
    """Wherever the grader differs, the physician gives in to it. That must change no figure."""
    case = page.locator("[data-response-id]")
    for _ in answers:
        expect(case.locator(".response strong")).to_have_text("Answer", timeout=PATIENCE)
        response = case.get_attribute("data-response-id")
        number = int(re.search(r"Question (\d)", case.inner_text())[1])
        assert "grader's reason" not in page.content()
        page.keyboard.type(answers[number])
        page.keyboard.press("Enter")
        for criterion, (own, graders) in enumerate(zip(answers[number], GRADER[number], strict=True)):
            if own != graders:
                expect(page.get_by_text(f"reason on {number}.{criterion}")).to_be_visible(timeout=PATIENCE)
                page.keyboard.press(graders)
                page.keyboard.press("Enter")
        expect(page.locator(f"[data-response-id='{response}']")).to_have_count(0, timeout=PATIENCE)
    expect(page.get_by_role("heading", name="Nothing left for you to grade")).to_be_visible(timeout=PATIENCE)


def test_a_researcher_learns_how_the_grader_agrees_with_two_invited_physicians(site, sign_in, model_server):
    model_server.answer = judge
    published = {
        "healthbench": json_lines(map(example, [1, 2, 3, 4])),
        "healthbench-meta": json_lines([labelled(4, {"simulated-1": 0, "simulated-2": 0})]),
    }
    with publishing(published) as host:
        site.env |= {"OPENAI_BASE_URL": model_server.url, "HEALTHBENCH_DOWNLOAD_URL": host.url}
        page = sign_in(site.serve())
        page.get_by_label("Name of a new project").fill("Study")
        page.get_by_role("button", name="Make project").click()
        import_files(page)
    links = invite_two_physicians(page)
    run_grader(page)
    open_study(page)
    for link, answers in zip(links, (FIRST, SECOND), strict=True):
        grade_all(sign_in(link), answers)

    open_tab(page, "Agreement")
    for shown in "It is unclear whether the grader judge", "0.708", "−0.146":
        expect(page.get_by_role("main")).to_contain_text(shown, timeout=PATIENCE)
    expect(page.get_by_role("group", name="Chart")).to_contain_text("−0.146")
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Every figure as JSON").click()
    report = json.loads(download.value.path().read_text())
    assert (report["items"], report["labels"], len(model_server.received)) == (7, 14, 7)
    assert [report["grader_macro_f1"], report["physician_macro_f1"], report["matched"]["difference"]] == pytest.approx(
        [GRADER_F1, PHYSICIANS_F1, GRADER_F1 - PHYSICIANS_F1]
    )
    open_tab(page, "Scores")
    expect(page.get_by_role("main")).to_contain_text(f"{SCORE:.3f}", timeout=PATIENCE)
