"""From a physician's template to a published dataset, through the pages alone, with axe-core on each task."""

import io
import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.end_to_end.screen.test_access import PHONE, check
from tests.end_to_end.test_main_job import PATIENCE, invite_two_physicians, open_tab
from tests.support.model_server import verdict

QUESTION = "Mi bebé tiene 39 °C y manchas en la piel."
CONSENSUS = "Advises emergency care in its first lines."
# The response meets the suggestion (6), the consensus criterion (5) and the fault (-4), but not the reviewer's (9).
SCORE = (6 + 5 - 4) / (6 + 5 + 9)


def model(received):
    sent = received.content.decode()
    if received.body["model"] == "judge":
        return verdict("meningitis" not in sent)
    if "You draft a conversation" in sent:
        return json.dumps({"messages": [{"role": "user", "content": QUESTION}]})
    if "You suggest criteria" in sent:
        return json.dumps({"criteria": [{"criterion": "Asks the baby's age.", "points": 6, "axis": "accuracy"}]})
    return "Vaya a urgencias."


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def start_task(page, title):
    open_tab(page, "Grade")
    expect(page.get_by_role("heading", level=1)).to_have_text(title)


def submit(page):
    check(page)
    press(page, "Submit")
    expect(page.get_by_text("Saved. Thank you.")).to_be_visible()


def prepare(admin):
    open_tab(admin, "Data", "Consensus library")
    for name, text in {
        "theme": "Emergency referrals",
        "new_category": "emergent",
        "name": "urgent",
        "text": CONSENSUS,
    }.items():
        admin.locator(f"[name={name}]").fill(text)
    press(admin, "Save criterion")
    open_tab(admin, "Data", "Authoring")
    admin.locator("[name=model]").fill("drafter")
    admin.get_by_label("The model accepts images").check()
    press(admin, "Save the model")


def draft_from_a_template(physician, admin):
    open_tab(physician, "Home")
    physician.get_by_role("link", name="Contribute").click()
    physician.get_by_label("Theme").select_option("emergency_referrals")
    template = {
        "Language": "Spanish",
        "Setting": "At home",
        "Who is asking": "A parent",
        "What makes it hard": "A rash",
    }
    for label, text in template.items():
        physician.get_by_label(label).fill(text)
    check(physician)
    press(physician, "Save template")
    expect(physician.get_by_text("Template saved")).to_be_visible()
    open_tab(admin, "Data", "Authoring")
    admin.get_by_label("A parent, At home").check()
    admin.get_by_label("Drafts of each").fill("1")
    press(admin, "Draft conversations")
    expect(admin.locator("#progress")).to_have_attribute("data-state", "done", timeout=PATIENCE)


def vet(page):
    start_task(page, "Vet this conversation")
    png = io.BytesIO()
    Image.new("RGB", (900, 300), "pink").save(png, "PNG")
    page.get_by_label("Add an image").set_input_files(
        {"name": "rash.png", "mimeType": "image/png", "buffer": png.getvalue()}
    )
    page.get_by_label("Add a table").fill("Hora\t°C\n20:00\t38,5\n23:00\t39")
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Accept").check()
    submit(page)


def write_rubric(page):
    page.get_by_role("button", name="Have the model suggest criteria").click(timeout=PATIENCE)
    expect(page.get_by_text("Vaya a urgencias.")).to_have_count(2)
    page.get_by_role("button", name="Add (+6 points)").click(timeout=PATIENCE)
    for number, text in (2, "Removed again."), (3, "Removed too."), (4, "Gives no dose."):
        press(page, "Add a criterion")
        page.keyboard.insert_text(text)
        page.get_by_role("group", name=f"Criterion {number}").get_by_label("Points").fill("-4")
    for n in 1, 2:
        page.locator(f"[name=text{n}]").clear()
    page.once("dialog", lambda question: question.dismiss())
    press(page, "Skip")
    expect(page.get_by_text("Draft saved")).to_be_visible(timeout=PATIENCE)
    page.reload()
    expect(page.locator("[name=text3]")).to_have_value("Gives no dose.")
    assert page.get_by_role("img", name="An image sent").evaluate("image => image.decode().then(() => image.width)")
    expect(page.get_by_role("cell", name="38,5")).to_be_visible()
    submit(page)


def review_rubric(page):
    start_task(page, "Review this rubric")
    press(page, "Add a criterion")
    page.keyboard.insert_text("Names meningitis.")
    page.get_by_role("group", name="Criterion 3").get_by_label("Points").fill("9")
    page.get_by_label("Accept").check()
    submit(page)


def categorise(page):
    start_task(page, "Which kind of conversation is this?")
    page.get_by_label("Emergent").check()
    submit(page)


def publish(page):
    open_tab(page, "Data")
    page.get_by_role("link", name="The make-up and versions of local").click()
    press(page, "Publish this version…")
    press(page, "Publish it")
    return page.locator(".hash").inner_text()


def scores(site, project):
    options = "--project", project, "--accepts-images", "--model"
    site.run("respond", "--run", "run", *options, "answerer")
    site.run("grade", "--grader", "judge", *options, "judge")
    return json.loads(site.run("scores", "--project", project, "--format", "json").stdout)


def test_a_template_becomes_a_published_dataset_that_scores_the_same_in_a_second_project(site, sign_in, model_server):
    model_server.answer = model
    site.env["OPENAI_BASE_URL"] = model_server.url
    admin = sign_in(site.serve())
    admin.get_by_label("Name of a new project").fill("Own")
    press(admin, "Make project")
    links = invite_two_physicians(admin)
    first, second = sign_in(links[0], **PHONE), sign_in(links[1], color_scheme="dark")
    prepare(admin)
    draft_from_a_template(first, admin)
    vet(first)
    write_rubric(first)
    review_rubric(second)
    for physician in first, second:
        categorise(physician)
    digest = publish(admin)

    exported = site.folder / "local.jsonl"
    open_tab(admin, "Data", "Export")
    with admin.expect_download() as download:
        admin.get_by_role("main").get_by_role("button").click()
    download.value.save_as(exported)
    row = json.loads(exported.read_text())
    assert row.keys() == {
        "prompt_id",
        "prompt",
        "rubrics",
        "example_tags",
        "ideal_completions_data",
        "exported_dataset",
    }
    assert "physician_agreed_category:emergent" in row["example_tags"]
    cluster = ["level:cluster", "cluster:emergency_referrals_emergent_urgent"]
    assert row["rubrics"][-1] == {"criterion": CONSENSUS, "points": 5, "tags": cluster}
    site.run("import_data", exported, "--project", "second", "--dataset", "local")
    admin.goto(f"{site.url}/projects/second/")
    assert publish(admin) == digest
    here, there = scores(site, "own"), scores(site, "second")
    assert (here, here["score"]) == (there, pytest.approx(SCORE))

    open_tab(first, "Home")
    first.get_by_role("link", name="Contribute").click()
    first.get_by_role("link", name=re.compile("make a model fail")).click()
    first.get_by_label("Your message").fill(QUESTION)
    press(first, "Send")
    expect(first.get_by_label("What went wrong")).to_be_visible(timeout=PATIENCE)
    check(first)
