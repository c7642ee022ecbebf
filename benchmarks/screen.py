"""The physician's screen in Chromium: from Enter to the next thing drawn, and the weight of a first visit.

python -m benchmarks.screen [--rows FILE_allresults.json] [--postgres URL]
"""

import argparse
import json
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import latency
from benchmarks.simulate import Simulation
from tests.support import sites

PROJECT = "screen"
ADDED_LATENCY_MS = 150
PAUSE_MS = 500

# On the page's own clock: from the key going down to the frame after the one that finds the screen changed.
STOPWATCH = """(compares) => {
  const root = () => document.querySelector("[data-response-id]");
  const old = root().dataset.responseId;
  const isNext = () => root().dataset.responseId !== old
    && root().querySelectorAll("[data-item]").length === Number(root().dataset.criteria);
  const isDrawn = () => isNext() || (compares && document.querySelector(".opinion") !== null);
  window.elapsed = new Promise((resolve) => addEventListener("keydown", (key) => {
    const look = () => requestAnimationFrame(
      isDrawn() ? () => resolve({ ms: performance.now() - key.timeStamp, movedOn: isNext() }) : look
    );
    requestAnimationFrame(look);
  }, { capture: true, once: true }));
}"""


def write_rows(folder: Path, source: Path | None, count: int) -> Path:
    if source:
        rows = json.loads(source.read_text(encoding="utf-8"))["metadata"]["example_level_metadata"]
    else:
        rows = list(islice(Simulation().results(), 100))
    repeated = [
        row | {"prompt_id": f"conversation-{n}", "completion_id": f"response-{n}"}
        for n, row in enumerate(islice(cycle(rows), count))
    ]
    path = folder / "screen_allresults.json"
    path.write_text(json.dumps({"metadata": {"example_level_metadata": repeated}}))
    return path


def seat(browser: Browser, site: sites.Site, mode: str) -> Page:
    """A physician at the screen, with a study of their own in this mode."""
    email = f"{mode}@example.test"
    link = site.invite(email, PROJECT)
    site.run("open_study", "--project", PROJECT, "--mode", mode, "--physician", email, "--seed", 1)
    page = browser.new_context(viewport={"width": 1440, "height": 900}).new_page()
    page.goto(link)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()
    page.goto(f"{site.url}/projects/{PROJECT}/review/")
    page.wait_for_selector("[data-item][aria-current]")
    return page


def cold_load(browser: Browser, signed_in: Page) -> str:
    """Everything transferred with an empty cache, headers and the response fetched ahead included."""
    with browser.new_context(storage_state=signed_in.context.storage_state()) as context:
        page = context.new_page()
        network, sizes = context.new_cdp_session(page), []
        network.send("Network.enable")
        network.on("Network.loadingFinished", lambda event: sizes.append(event["encodedDataLength"]))
        page.goto(signed_in.url)
        page.wait_for_timeout(1500)
    return f"{sum(sizes):,.0f} bytes in {len(sizes)} requests"


def add_latency(page: Page) -> None:
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": ADDED_LATENCY_MS, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", conditions)


def time_submits(page: Page, submits: int, *, compares: bool = False) -> str:
    seconds = []
    for _ in range(submits):
        page.wait_for_timeout(PAUSE_MS)
        for number in range(page.locator("[data-item]").count()):
            page.keyboard.press("yn"[number % 2])
        page.wait_for_timeout(PAUSE_MS)
        page.evaluate(STOPWATCH, compares)
        page.keyboard.press("Enter")
        elapsed = page.evaluate("window.elapsed")
        seconds.append(elapsed["ms"] / 1000)
        if not elapsed["movedOn"]:
            page.keyboard.press("Enter")
    return latency.summary(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=Path, metavar="FILE", help="an allresults file (default: simulated rows)")
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--responses", type=int, default=5000)
    parser.add_argument("--submits", type=int, default=30)
    options = parser.parse_args()
    with sites.temporary_site(options.postgres) as site, sync_playwright() as playwright:
        rows = write_rows(site.folder, options.rows, options.responses)
        site.run("import_data", rows, "--project", PROJECT, "--run", "run", "--grader", "grader")
        site.serve()
        browser = playwright.chromium.launch(executable_path=sites.chromium_path(), args=sites.CHROMIUM_FLAGS)
        blind, compare = seat(browser, site, "blind"), seat(browser, site, "compare")
        print(f"{options.responses:,} responses from {options.rows.name if options.rows else 'simulated rows'}")
        print(f"Cold first load: {cold_load(browser, blind)}")
        print(f"Enter to the next response, blind: {time_submits(blind, options.submits)}")
        add_latency(blind)
        print(f"  with {ADDED_LATENCY_MS} ms of added latency: {time_submits(blind, options.submits)}")
        print(f"Enter to the comparison, compare: {time_submits(compare, options.submits, compares=True)}")
        browser.close()


if __name__ == "__main__":
    main()
