"""Every page that a link leads to, every command and every API route, at several sizes of simulated data.

python -m benchmarks.everything [--postgres URL] [--scales 0.014 1 10] [--seed N]

The pages are found by following links from the project's first page, so a new one is timed without being named.
Each time is given as "first / again": the first call, with nothing of its own cached, and the median of three more.
"""

import argparse
import asyncio
import csv
import html
import random
import re
import secrets
import statistics
import time
from collections import deque
from pathlib import Path

from benchmarks import agreement, engine
from benchmarks.simulate import Simulation
from tests.support import sites
from tests.support.simulated_physician import Visitor

PROJECT, REPEATS = "all", 3
TRIAL_ROWS = 10_000  # at the published size
# Links that lead to a download, or only set a filter, are not further pages. These parameters choose another one.
PAGE_PARAMETERS = ("by", "kind")
UNLINKED = [
    "review/",
    "rubrics/?q=dose",
    "runs/leading/",
    "search/?q=dose",
    "search/?q=absent-from-every-text",
    *(f"rubrics/work/?kind={kind}" for kind in ("agreement", "unsure", "constant", "duplicates", "scoreless")),
    *(f"runs/breakdown/?by={by}" for by in ("axis", "cluster")),
]
API = ["jobs", "jobs/1", "runs", "graders", "labels", "verdicts?grader=g", "scores?run=a", "agreement?grader=g"]
Times = dict[str, tuple[float, float]]


def run_commands(site: sites.Site, simulation: Simulation, model_url: str, times: Times) -> None:
    """Most of these change the project, so each runs once. Together they fill it."""

    def timed(title: str, *args: object, project: bool = True) -> None:
        start = time.perf_counter()
        site.run(title.split()[0], *args, *(["--project", PROJECT] if project else []))
        times[f"$ {title}"] = (time.perf_counter() - start,) * 2

    folder, model = site.folder, ["--model", "m", "--base-url", model_url]
    meta, verdicts = simulation.write_meta_evaluation(folder)
    timed("import_data (eval, with migration)", simulation.write_eval(folder))
    timed("import_data (meta-evaluation)", meta)
    timed("import_data (verdicts)", verdicts, "--grader", "g")
    timed("import_data (graded run)", simulation.write_results(folder, "a"), "--run", "a", "--grader", "g")
    site.run("import_data", simulation.write_results(folder, "b"), "--project", PROJECT, "--run", "b", "--grader", "g")
    timed("add_member", "simulated@example.test", "--role", "physician")
    timed("open_study", "--run", "a")
    timed("respond (10 conversations)", "--run", "c", "--limit", 10, *model)
    timed("grade (100 items)", "--grader", "live", "--run", "c", "--limit", 100, *model)
    timed("agreement", "--grader", "g")
    timed("scores", "--run", "a")
    for kind in ("eval", "run", "meta-eval", "verdicts", "labels", "history"):
        named = ["--run", "a"] if kind == "run" else []
        timed(f"export_data ({kind})", "--kind", kind, "--grader", "g", *named, "--output", "/dev/null")
    timed("import_trial", _trial_sheet(folder, simulation), "--trial", "t", "--outcome", "event", "--covariate", "age")
    timed("trial_report")
    timed("backup", folder / "backup.zip", project=False)
    timed("restore", folder / "backup.zip", "--overwrite", project=False)
    for file in [*folder.glob("*.json*"), folder / "backup.zip"]:
        file.unlink()


def _trial_sheet(folder: Path, simulation: Simulation) -> Path:
    rng, path = random.Random(simulation.seed), folder / "trial.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["encounter_id", "patient_id", "time", "clinician_decision", "model_decision", "event", "age"])
        for n in range(round(TRIAL_ROWS * simulation.scale)):
            decisions = rng.choices(["home", "ward"], [4, 1], k=2)
            writer.writerow(
                [n, n // 2, f"2025-{1 + n % 12:02}-10", *decisions, rng.random() < 0.2, rng.randint(18, 95)]
            )
    return path


async def _get(visitor: Visitor, url: str, **headers: str) -> tuple[str, tuple[float, float]]:
    seconds = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        async with visitor.http.get(url, headers=headers, raise_for_status=True) as reply:
            text = await reply.text()
        seconds.append(time.perf_counter() - start)
    return text, (seconds[0], statistics.median(seconds[1:]))


def page_name(path: str) -> str:
    route, _, query = path.partition("?")
    kept = [pair for pair in query.split("&") if pair.partition("=")[0] in (*PAGE_PARAMETERS, "q")]
    return "?".join([re.sub(r"\d+", "N", route), *kept[:1]]) or "(overview)"


async def visit(site: sites.Site, link: str, times: Times) -> None:
    visitor, root = Visitor(), f"/projects/{PROJECT}/"
    await visitor.send_form(link)
    members = await _get(visitor, f"{site.url}{root}members/")
    own = re.findall(r'href="([^"]+)">owner@', members[0])[0]
    await visitor.send_form(site.url + own, grades="on")
    token = await visitor.make_api_token(site.url + root)
    await asyncio.to_thread(agreement.wait_for_rest, site)  # after those writes, which outdate what was prepared
    waiting = deque(["", *UNLINKED])
    while waiting:
        path = waiting.popleft()
        if page_name(path) not in times and "format=" not in path:
            page, times[page_name(path)] = await _get(visitor, site.url + root + path)
            waiting += (html.unescape(found) for found in re.findall(rf'href="{root}([^"#]*)', page))
    for route in API:
        _, times[f"API {route}"] = await _get(visitor, f"{site.url}/api/v1/{route}", Authorization=f"Bearer {token}")
    await visitor.http.close()


def measure(postgres_url: str, simulation: Simulation) -> Times:
    times: Times = {}
    with sites.temporary_site(postgres_url) as site:
        with engine.loopback_model(site, 0) as model_url:
            run_commands(site, simulation, f"{model_url}/v1", times)
        asyncio.run(visit(site, site.serve(), times))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--scales", type=float, nargs="+", default=[0.014, 1], help="of the published size")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    options = parser.parse_args()
    found = [measure(options.postgres, Simulation(scale, options.seed)) for scale in options.scales]
    print(f"{'PostgreSQL' if options.postgres else 'SQLite'}, seed {options.seed}, in ms, the slowest first")
    print(f"{'':<48}{''.join(f'{scale:>17g}x' for scale in options.scales)}")
    for name in sorted(found[-1], key=lambda name: (name.startswith("$"), -found[-1][name][0])):
        pairs = (times.get(name, (0, 0)) for times in found)
        cells = (
            f"{1000 * first:,.0f}" + ("" if name.startswith("$") else f" / {1000 * again:,.0f}")
            for first, again in pairs
        )
        print(f"{name:<48}{''.join(cell.rjust(18) for cell in cells)}")


if __name__ == "__main__":
    main()
