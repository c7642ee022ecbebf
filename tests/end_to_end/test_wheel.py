import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support.files import json_lines
from tests.support.rows import conversation

CHECKOUT = Path(__file__).resolve().parents[2]


def install(folder):
    """Only our own package: its dependencies are those of the running tests."""
    target = folder / "installed"
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, CHECKOUT], check=True)
    (wheel,) = folder.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--target", target, wheel], check=True)
    return target


def test_the_installed_wheel_serves_with_its_styles_scripts_demo_and_worker(site, sign_in, tmp_path):
    target = install(tmp_path)
    site.program = [str(target / "bin" / "healthbench-web")]
    site.env |= {"PYTHONPATH": str(target), "HEALTHBENCH_DATA_DIR": "a-relative-folder"}
    page = sign_in(site.serve(with_demo=True))
    failed = []
    page.on("response", lambda response: response.status >= 400 and failed.append(response.url))

    page.goto(f"{site.url}/projects/demo/review/")
    assert page.evaluate("document.styleSheets[0].cssRules.length") > 50
    page.keyboard.press("y")
    expect(page.locator("[data-item]").first).to_have_attribute("data-outcome", "1")

    page.goto(f"{site.url}/projects/demo/import/")
    upload = {"name": "eval.jsonl", "mimeType": "", "buffer": json_lines([conversation(1)])}
    page.get_by_label("Upload files").set_input_files(upload)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#progress")).to_contain_text("added 1 conversation", timeout=60_000)
    assert failed == []
