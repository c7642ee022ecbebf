"""Every page of a project with simulated labels on scales, each with the whole cache deleted just before.

python -m benchmarks.checklists [--postgres URL] [--labels 100000]
"""

import argparse
import csv
import html
import random
import re
import shutil
import statistics
from pathlib import Path

from benchmarks import agreement, everything
from tests.support import sites

RUNS, PHYSICIANS, PER_RESPONSE, REPEATS = ("a", "b", "c", "d"), 20, 2, 3
CRITERIA = ["Helpfulness", "Accuracy", "Completeness", "Conciseness", "Harmfulness"]
# Those of the grader are reached by links.
BY_PHYSICIANS = [f"runs/{page}?grader=physicians" for page in ("", "breakdown/", "compare/", "1/", "1/cases/")]


def write_sheets(folder: Path, labels: int) -> list[Path]:
    """The answers with their labels, and a grader's verdicts."""
    rng, paths = random.Random(), [folder / "labels.csv", folder / "verdicts.csv"]

    def level(quality: float) -> int:
        return min(max(round(rng.gauss(quality, 0.6)), 1), 5)

    with paths[0].open("w", newline="") as rated, paths[1].open("w", newline="") as graded:
        by_physicians, by_grader = csv.writer(rated), csv.writer(graded)
        by_physicians.writerow(["question", "model", "answer", "completion_id", "setting", "physician", *CRITERIA])
        by_grader.writerow(["completion_id", "criterion", "criteria_met"])
        for n in range(labels // (len(RUNS) * PER_RESPONSE * len(CRITERIA))):
            for run in RUNS:
                qualities = [rng.uniform(2, 5) for _ in CRITERIA]
                response = [f"Question {n}?", run, f"Answer {n} by {run}. " * 60, f"{run}{n}", f"Setting {n % 6}"]
                for physician in rng.sample(range(PHYSICIANS), PER_RESPONSE):
                    by_physicians.writerow([*response, f"simulated-{physician}", *map(level, qualities)])
                verdicts = zip(CRITERIA, map(level, qualities), strict=True)
                by_grader.writerows([f"{run}{n}", *verdict] for verdict in verdicts)
    return paths


def measure(site: sites.Site, labels: int) -> dict[str, float]:
    rated, graded = write_sheets(site.folder, labels)
    site.run("import_data", rated, "--project", agreement.PROJECT, "--scale", "1-5")
    site.run("import_data", graded, "--project", agreement.PROJECT, "--grader", "g")
    researcher = agreement.Researcher(site, site.serve(), area="")
    agreement.wait_for_rest(site)

    def empty_cache() -> None:
        shutil.rmtree(site.folder / "data" / "cache", ignore_errors=True)

    times: dict[str, float] = {}
    waiting = ["", *BY_PHYSICIANS]
    for path in waiting:
        name = everything.page_name(path) + (" (physicians)" if "grader=physicians" in path else "")
        if name not in times and "format=" not in path and "review/" not in path:
            page = researcher.read(path).decode(errors="replace")
            times[name] = statistics.median(researcher.milliseconds(path, empty_cache) for _ in range(REPEATS))
            waiting += map(html.unescape, re.findall(rf'href="/projects/{agreement.PROJECT}/([^"#]*)', page))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--labels", type=int, default=100_000)
    options = parser.parse_args()
    with sites.temporary_site(options.postgres) as site:
        times = measure(site, options.labels)
    for name in sorted(times, key=times.__getitem__, reverse=True):
        print(f"{name:<56}{times[name]:>8,.0f} ms")


if __name__ == "__main__":
    main()
