"""The words of consensus criteria that the screen shows a physician, in Chromium, with its folds shut and open.

python -m benchmarks.reading FILE_allresults.json [--criteria all] [--postgres URL]
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import mean

from playwright.sync_api import Page, sync_playwright

from tests.support import sites

PROJECT = "reading"

# Of the current criterion, as it is drawn. A folded passage has no `innerText`, and nor has a label that is hidden.
COUNT_WORDS = """() => {
  const row = document.querySelector("[data-item][aria-current]");
  const words = (text) => text.split(/\\s+/).filter((word) => /[\\p{L}\\p{N}]/u.test(word)).length;
  const sum = (selector, textOf) => [...row.querySelectorAll(selector)].reduce((n, e) => n + words(textOf(e)), 0);
  const drawn = (element) => (element.checkVisibility() ? element.innerText : "");
  const texts = ".passage:not([data-passage]), [data-passage] > div";
  return [row.querySelector(".prose").dataset.exact, {
    whole: sum(texts, (element) => element.textContent),
    text: sum(texts, drawn),
    labels: sum(".fold", drawn),
    titles: sum(".name, .meaning", drawn),
  }];
}"""

# As a reader would. What has never been in view is not folded.
READ_TO_THE_END = """async () => {
  for (const more = document.querySelector(".more"); !more.hidden; ) {
    more.click();
    await new Promise(requestAnimationFrame);
  }
}"""


def consensus_texts(path: Path) -> set[str]:
    rows = json.loads(path.read_text(encoding="utf-8"))["metadata"]["example_level_metadata"]
    lines = [line for row in rows for line in row["rubric_items"]]
    return {line["criterion"].strip() for line in lines if any(tag.startswith("cluster:") for tag in line["tags"])}


def grade(page: Page, responses: int, consensus: set[str]) -> Counter[str]:
    words: Counter[str] = Counter()
    for left in reversed(range(responses)):
        case = page.wait_for_selector(".case:has([data-item][aria-current])", state="attached")
        assert case
        for _ in range(int(case.get_attribute("data-criteria") or 0)):
            text, counted = page.evaluate(COUNT_WORDS)
            if text.strip() in consensus:
                words.update(counted)
            page.evaluate(READ_TO_THE_END)
            page.keyboard.press("y")
        if left:
            page.keyboard.press("Enter")
    return words


def saving(words: Counter[str], *kinds: str) -> float:
    return 1 - sum(words[kind] for kind in kinds) / words["whole"]


def report(tallies: list[Counter[str]]) -> None:
    for kind, meaning in {
        "whole": "unfolded",
        "text": "shown",
        "labels": "of folds' labels",
        "titles": "of titles",
    }.items():
        print(f"  {mean(words[kind] for words in tallies):,.0f} words {meaning}")
    for meaning, kinds in {"labels": ("text", "labels"), "labels and titles": ("text", "labels", "titles")}.items():
        saved = [saving(words, *kinds) for words in tallies]
        print(f"Fewer words, counting {meaning}: {mean(saved):.1%} on average, {min(saved):.1%} to {max(saved):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, metavar="FILE", help="an allresults file")
    parser.add_argument("--criteria", choices=["consensus", "all"], default="consensus", help="that the study asks")
    parser.add_argument("--responses", type=int, default=40)
    parser.add_argument("--physicians", type=int, default=10, help="each with a random order of their own")
    parser.add_argument("--postgres", default="", metavar="URL")
    options = parser.parse_args()
    consensus, tallies = consensus_texts(options.rows), []
    asked = ["--consensus-only"] if options.criteria == "consensus" else []
    with sites.temporary_site(options.postgres) as site, sync_playwright() as playwright:
        site.run("import_data", options.rows.resolve(), "--project", PROJECT, "--run", "run", "--grader", "grader")
        site.serve()
        browser = playwright.chromium.launch(executable_path=sites.chromium_path(), args=sites.CHROMIUM_FLAGS)
        for seed in range(options.physicians):
            email = f"simulated-{seed}@example.test"
            link = site.invite(email, PROJECT)
            site.run(
                "open_study", "--project", PROJECT, "--mode", "blind", "--physician", email, "--seed", seed, *asked
            )
            with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
                page = context.new_page()
                page.goto(link)
                with page.expect_navigation():
                    page.get_by_role("button", name="Sign in").click()
                page.goto(f"{site.url}/projects/{PROJECT}/review/")
                tallies.append(grade(page, options.responses, consensus))
        browser.close()
    print(f"{options.physicians} simulated physicians, {options.responses} responses each, {options.criteria} criteria")
    report(tallies)


if __name__ == "__main__":
    main()
