"""From an imported dataset to a comparison of two models, through the pages alone."""

import re

from playwright.sync_api import expect

from tests.end_to_end.test_main_job import PATIENCE, open_tab, wait_for_job
from tests.support.files import json_lines
from tests.support.model_server import verdict
from tests.support.rows import conversation


def answer(received):
    """The careful model meets both criteria, worth 5 and 3; the hasty one only the first."""
    if (model := received.body["model"]) != "judge":
        return f"What the {model} model says."
    return verdict("careful model" in received.text or bool(re.search(r"Criterion \d+\.0", received.text)))


def answer_and_grade(page, model):
    open_tab(page, "Models", "New run")
    page.get_by_label("Name of the run").fill(model)
    page.locator("[name=model]").fill(model)
    page.get_by_role("button", name="Answer, grade and report").click()
    follow, scores = (page.get_by_role("link", name=name) for name in ("Follow the grading", "See the run's scores"))
    expect(follow.or_(scores)).to_be_visible(timeout=PATIENCE)
    if follow.is_visible():  # the page goes on by itself, unless the answers were all in before it loaded
        follow.click()
    scores.click(timeout=PATIENCE)


def test_a_researcher_imports_a_dataset_and_compares_two_models(site, sign_in, model_server):
    model_server.answer = answer
    site.env["OPENAI_BASE_URL"] = model_server.url
    page = sign_in(site.serve())
    main = page.get_by_role("main")
    page.get_by_label("Name of a new project").fill("Two models")
    page.get_by_role("button", name="Make project").click()
    open_tab(page, "Data", "Import")
    dataset = json_lines(conversation(n, points=(5, 3)) for n in range(10))
    page.get_by_label("Upload files").set_input_files({"name": "eval.jsonl", "mimeType": "", "buffer": dataset})
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()
    wait_for_job(page)
    open_tab(page, "Models")
    page.get_by_role("link", name="Make a grader").click()
    page.locator("[name=name]").fill("judge")
    page.locator("[name=model]").fill("judge")
    page.get_by_role("button", name="Save grader").click()

    for model, score in ("careful", "1.000"), ("hasty", "0.625"):
        answer_and_grade(page, model)
        expect(main).to_contain_text(f"{model} scores {score}", timeout=PATIENCE)
    page.get_by_role("link", name="Compare with another").click()
    expect(main).to_contain_text("careful scores higher: the difference is −0.375", timeout=PATIENCE)
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="One HTML file").click()
    assert "−0.375" in download.value.path().read_text(encoding="utf-8")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Overall").click()
    page.get_by_role("link", name="Question 0?").click()
    for model in "hasty", "careful":
        expect(main).to_contain_text(f"What the {model} model says.", timeout=PATIENCE)
