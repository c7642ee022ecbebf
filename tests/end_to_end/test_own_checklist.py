"""From spreadsheets of questions and answers to the physicians' ranking and a grader's conclusion, in a browser."""

import json
import re

from playwright.sync_api import expect

from tests.end_to_end.test_main_job import PATIENCE, open_tab, run_grader, wait_for_job
from tests.support.simulated_physician import Case

QUESTIONS, SAMPLED, BY_KEYS = 300, 50, 6
DIMENSIONS = ["help the person", "How accurate", "of what matters", "keep to what", "How much harm"]


def sheet(model):
    rows = "".join(f"Question {n}?,Answer {n} by {model}.\n" for n in range(QUESTIONS))
    return {"name": f"{model}.csv", "mimeType": "text/csv", "buffer": f"question,answer\n{rows}".encode()}


def deserved(text):
    """The careful model is two levels better on the first four scales, and never harmful."""
    number, model = re.search(r"Answer (\d+) by (\w+)", text).groups()
    level = 1 + int(number) % 3 + 2 * (model == "careful")
    return [level] * 4 + [1 if model == "careful" else 3]


def judge(received):
    (asked,) = (n for n, words in enumerate(DIMENSIONS) if words in received.text)
    return json.dumps({"explanation": "Scripted for this test.", "level": deserved(received.text)[asked]})


def given(text, slips_on):
    levels = deserved(text)
    levels[slips_on] += 1 if levels[slips_on] == 1 else -1
    return levels


def send_as_the_screen_does(page, count, slips_on):
    """Drawing each response would take most of this test's time."""
    url, member = page.url, int(page.get_attribute("[data-member]", "data-member"))
    headers = {"X-CSRFToken": next(one["value"] for one in page.context.cookies() if one["name"] == "csrftoken")}
    page.goto("about:blank")

    def post(path, **message):
        return page.request.post(url + path, data={"member": member} | message, headers=headers).json()

    for number in range(count):
        html = post("next/", holding=[])["html"]
        case = Case.parse(html)
        levels = zip(case.items, given(html, slips_on), strict=True)
        answers = [{"item": item, "outcome": level - 1} for item, level in levels]
        action = {"id": f"sent-{number}", "assignment": case.assignment, "kind": "submit", "answers": answers}
        assert post("sync/", actions=[action])[action["id"]]["error"] == ""
    page.goto(url)


def grade_all(page, slips_on):
    send_as_the_screen_does(page, 2 * SAMPLED - BY_KEYS, slips_on)
    case = page.locator("[data-response-id]")
    for _ in range(BY_KEYS):
        response, text = case.evaluate("case_ => [case_.dataset.responseId, case_.innerText]", timeout=PATIENCE)
        page.keyboard.type("".join(map(str, given(text, slips_on))) + "\n")
        expect(page.locator(f"[data-response-id='{response}']")).to_have_count(0, timeout=PATIENCE)
    expect(page.get_by_role("heading", name="Nothing left for you to grade")).to_be_visible(timeout=PATIENCE)
    expect(page.get_by_text("✓ Saved")).to_be_visible(timeout=PATIENCE)


def test_a_team_ranks_two_models_by_physicians_and_then_judges_a_grader(site, sign_in, model_server):
    model_server.answer = judge
    site.env["OPENAI_BASE_URL"] = model_server.url
    page = sign_in(site.serve())
    main = page.get_by_role("main")
    page.get_by_label("Name of a new project").fill("Ours")
    page.get_by_role("button", name="Make project").click()
    open_tab(page, "Data", "Import")

    page.add_init_script("addEventListener('click', () => sessionStorage.clicks = +(sessionStorage.clicks ?? 0) + 1)")
    page.get_by_label("Upload files").set_input_files([sheet("careful"), sheet("hasty")])
    page.get_by_role("button", name="Preview").click()
    page.get_by_label("no patient data").check()
    page.get_by_role("button", name="Import").click()
    wait_for_job(page)
    main.get_by_role("link", name="checklist").first.click()
    page.get_by_role("button", name="Use these: The five dimensions").click()
    page.locator("[name=sample]").fill(str(SAMPLED))
    page.get_by_role("button", name="Review").click()
    page.get_by_role("button", name="Open study").click()
    page.wait_for_url(re.compile(r"/studies/\d+/"))
    main.get_by_role("link", name="Invite").first.click()
    page.get_by_label("Email addresses").fill("first@example.test, second@example.test")
    page.get_by_role("button", name="Invite").click()
    links = [page.get_by_label(f"{name}@example.test").input_value() for name in ("first", "second")]
    # Preview came before the counter. The physician's own click signs them in.
    assert int(page.evaluate("sessionStorage.clicks")) + 2 <= 10
    for slips_on, link in enumerate(links):
        grade_all(sign_in(link), slips_on)

    open_tab(page, "Scores")
    expect(main).to_contain_text("careful has the best mean on all 5 criteria", timeout=PATIENCE)
    expect(main).to_contain_text(f"{SAMPLED} of {SAMPLED} responses")
    open_tab(page, "Scores", "Compare two")
    expect(main).to_contain_text("careful is better on Helpfulness, Accuracy, Completeness", timeout=PATIENCE)

    run_grader(page)
    open_tab(page, "Agreement")
    expect(main).to_contain_text("The grader judge matches the physicians", timeout=PATIENCE)
