"""A coordinator makes every mistake and mends it, through the pages alone. Then the project moves."""

import json
import re

import psycopg
from playwright.sync_api import expect

from tests.end_to_end.test_main_job import PATIENCE, open_tab, wait_for_job
from tests.support import empty_site, sites
from tests.support.files import allresults, graded, json_lines
from tests.support.reports import every_report
from tests.support.rows import answered, labelled

NAME = "Zzyzx Placeholder"
# By conversation: the grader's verdicts, and the answers of two simulated physicians.
GRADER = {1: "yyn", 2: "nyn", 3: "yny", 4: "nnn", 5: "yyy"}
ANSWERS = {"first": GRADER | {2: "yyn"}, "second": GRADER | {3: "nny", 4: "nyn"}}


def run_file(numbers, **more):
    return allresults([graded(answered(n, **more), *(key == "y" for key in GRADER.get(n, "nnn"))) for n in numbers])


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("main").get_by_role("link", name=name).first.click()


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text, timeout=PATIENCE)


def upload(page, name, content, run=""):
    open_tab(page, "Data", "Import")
    page.get_by_label("Upload files").set_input_files({"name": name, "mimeType": "", "buffer": content})
    page.get_by_label("Run", exact=True).fill(run)
    press(page, "Preview")
    says(page, "will add")
    press(page, "Import")
    wait_for_job(page)


def grade(page, keys_for, count):
    case = page.locator("[data-response-id]")
    for _ in range(count):
        page.wait_for_selector("[data-item] .answer[data-outcome]")
        response = case.get_attribute("data-response-id")
        page.keyboard.type(keys_for(int(re.search(r"Criterion (\d)", case.text_content())[1])))
        page.keyboard.press("Enter")
        expect(page.locator(f"[data-response-id='{response}']")).to_have_count(0, timeout=PATIENCE)
    expect(page.locator("#status")).to_contain_text("✓ Saved", use_inner_text=True)


def set_aside(page, reason, *, keeps_grading=False):
    page.get_by_label("Reason").fill(reason)
    page.get_by_label("Give this physician no more").set_checked(not keeps_grading)
    press(page, "Set them aside")
    says(page, "labels set aside")


def mend_the_wrong_file(page):
    upload(page, "wrong.jsonl", json_lines(labelled(n, {"stranger-1": 0, "stranger-2": 1}) for n in (1, 2, 7)))
    open_tab(page, "Overview")
    follow(page, "Undo…")
    press(page, "Undo this import")
    says(page, "The import of wrong.jsonl is undone")


def mend_the_test_run(page):
    upload(page, "test.json", run_file([1], text="Testing.", completion_id="t1"), "test")
    open_tab(page, "Scores")
    page.get_by_role("link", name="test", exact=True).click()
    follow(page, "Rename, archive or delete")
    says(page, "3 verdicts")
    press(page, "Archive it")


def try_the_screen(page, study_url):
    page.goto(study_url)
    follow(page, "Preview as a physician")
    page.wait_for_selector("[data-item] .answer[data-outcome]")
    page.keyboard.type("nnn")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("page=2"))
    assert page.evaluate("Object.keys(localStorage)") == []
    page.goto(study_url)
    says(page, "Nobody has started yet")


def flag_and_erase(physician, admin):
    """The first physician goes on until they are shown the patient's name."""
    graded_before = 0
    physician.wait_for_selector("[data-item] .answer[data-outcome]")
    while NAME not in physician.locator("[data-response-id]").inner_text():
        grade(physician, ANSWERS["first"].get, 1)
        graded_before += 1
    physician.keyboard.press("f")
    physician.get_by_label("It shows a patient's details").check()
    physician.get_by_label("What is wrong with it?").fill(f"It names {NAME}")
    press(physician, "Send")
    expect(physician.locator("body")).not_to_contain_text(NAME, timeout=PATIENCE)
    grade(physician, ANSWERS["first"].get, len(GRADER) - graded_before)
    open_tab(admin, "Overview")
    follow(admin, "Decide")
    follow(admin, "Erase or release it")
    admin.get_by_label("I understand").check()
    press(admin, "Erase it for good")
    says(admin, "The conversation is erased")


def figures(site, slug):
    agreement = json.loads(site.run("agreement", "--project", slug, "--criteria", "all", "--format", "json").stdout)
    scores = json.loads(site.run("scores", "--project", slug, "--format", "json").stdout)
    found = {name: agreement[name] for name in ("items", "labels", "matched", "measures", "by_theme")}
    return found | {name: scores[name] for name in ("score", "interval", "responses", "unanswered", "tags")}


def where_it_is(site, text):
    found = [
        path.name for path in (site.folder / "data").rglob("*") if path.is_file() and text in path.read_bytes().lower()
    ]
    if url := site.env["DATABASE_URL"]:
        with psycopg.connect(url) as database:
            tables = [
                name for (name,) in database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            ]
            for table in [*tables, "pg_stats"]:
                rows = database.execute(f"SELECT t::text FROM {table} t").fetchall()
                found += [table] if text in str(rows).lower().encode() else []
    return found


def test_every_mistake_is_mended_and_the_project_then_moves_whole(site, sign_in):
    (site.folder / "right.json").write_bytes(run_file(GRADER))
    site.run_all([["import_data", "right.json", "--project", slug, "--run", "mine"] for slug in ("clean", "messy")])
    admin = sign_in(site.serve())
    admin.goto(f"{site.url}/projects/messy/")
    upload(admin, "more.json", run_file([9], prompt=f"I am {NAME}.", text=f"Dear {NAME}."), "mine")
    mend_the_wrong_file(admin)
    mend_the_test_run(admin)

    open_tab(admin, "Studies")
    follow(admin, "Open a study")
    follow(admin, "Free form")
    press(admin, "Review")
    press(admin, "Open study")
    admin.wait_for_url(re.compile(r"/studies/\d+/"))
    study_url = admin.url
    try_the_screen(admin, study_url)

    def invite(slug, *names):
        admin.goto(f"{site.url}/projects/{slug}/members/")
        admin.get_by_label("Email addresses").fill(" ".join(f"{slug}-{name}@example.test" for name in names))
        press(admin, "Invite")
        return [admin.get_by_label(f"{slug}-{name}@example.test").input_value() for name in names]

    rusher, first, second = invite("messy", "rusher", *ANSWERS)
    follow(admin, "owner@localhost")
    admin.get_by_label("Is a physician").check()
    press(admin, "Save")
    admin.get_by_role("link", name="Grade", exact=True).click()
    grade(admin, lambda _: "nyn", 2)
    admin.goto(f"{site.url}/projects/messy/review/submitted/")
    press(admin, "Finish for today")
    grade(sign_in(rusher), lambda number: ("ynn", "nyy")[number % 2], 6)

    admin.goto(study_url)
    follow(admin, "May be rushing")
    set_aside(admin, "Clicked at random")
    admin.get_by_label("Whose labels").select_option(label="owner@localhost")
    set_aside(admin, "Test labels", keeps_grading=True)
    assert where_it_is(site, b"zzyzx")
    flag_and_erase(sign_in(first), admin)
    assert where_it_is(site, b"zzyzx") == []
    grade(sign_in(second), ANSWERS["second"].get, len(GRADER))

    site.run("open_study", "--project", "clean")
    for link, answers in zip(invite("clean", *ANSWERS), ANSWERS.values(), strict=True):
        grade(sign_in(link), answers.get, len(GRADER))
    assert figures(site, "messy") == figures(site, "clean")

    site.run("export_data", "--project", "messy", "--kind", "project", "--output", "messy.jsonl")
    with sites.temporary_site(like=empty_site.get()) as elsewhere:  # on SQLite, whichever database this site has
        elsewhere.run("import_data", site.folder / "messy.jsonl", "--project", "moved")
        there = sign_in(elsewhere.serve())
        before = every_report(lambda path: admin.request.get(site.url + path).text(), "messy")
        assert every_report(lambda path: there.request.get(elsewhere.url + path).text(), "moved") == before
