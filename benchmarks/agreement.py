"""The agreement pages over HTTP, and the command, on a simulated meta-evaluation of the published size.

python -m benchmarks.agreement [--postgres URL] [--scale 1] [--repeats 5]

Uncached means that the whole cache was deleted just before, charts included.
"""

import argparse
import json
import random
import shutil
import statistics
import time
from collections.abc import Callable
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener

import psutil
import psycopg

from benchmarks import importing
from benchmarks.simulate import Simulation
from tests.support import sites

PROJECT = "meta"
PAGES = {
    "the whole page": "",
    "its figures alone, as JSON": "?format=json",
    "by consensus criterion": "?by=cluster",
    "one theme": "?theme=hedging",
    "physicians": "physicians/",
    "three graders side by side": "graders/",
    "blind spots": "blind-spots/",
    "items (never cached)": "items/?kind=differs",
}


class Researcher:
    def __init__(self, site: sites.Site, link: str, area: str = "agreement/") -> None:
        self.start, cookies = f"{site.url}/projects/{PROJECT}/{area}", CookieJar()
        self.http = build_opener(HTTPCookieProcessor(cookies))
        self.http.open(link).close()
        token = next(cookie.value for cookie in cookies if cookie.name == "csrftoken")
        self.http.open(link, urlencode({"csrfmiddlewaretoken": token}).encode()).close()

    def read(self, page: str) -> bytes:
        with self.http.open(self.start + page) as reply:
            assert "/accounts/" not in reply.url, "not signed in"
            return bytes(reply.read())

    def milliseconds(self, page: str, before: Callable[[], None] = lambda: None) -> float:
        before()
        start = time.perf_counter()
        self.read(page)
        return 1000 * (time.perf_counter() - start)


def fill(site: sites.Site, simulation: Simulation) -> None:
    """The labels, and three graders, each of which contradicts the first on more items."""
    meta, verdicts = simulation.write_meta_evaluation(site.folder)
    site.run("import_data", meta, verdicts, "--project", PROJECT, "--grader", "first")
    for name, share in (("second", 0.05), ("third", 0.1)):
        site.run("import_data", _contradicting(verdicts, share), "--project", PROJECT, "--grader", name)


def _contradicting(verdicts: Path, share: float) -> Path:
    rng, path = random.Random(share), verdicts.with_name("contradicting.jsonl")
    with verdicts.open() as source, path.open("w") as target:
        for row in map(json.loads, source):
            row["criteria_met"] ^= rng.random() < share
            target.write(f"{json.dumps(row)}\n")
    return path


def wait_for_rest(site: sites.Site) -> None:
    """After an import the site's worker prepares other reports, which would share the processor."""
    server = psutil.Process(site.server.pid)
    family, quiet = [server, *server.children(recursive=True)], 0
    while quiet < 5:
        used = sum(process.cpu_percent() for process in family)
        quiet = quiet + 1 if used < 10 and not _is_querying(site) else 0
        time.sleep(1)


def _is_querying(site: sites.Site) -> bool:
    """A process that waits for PostgreSQL uses no processor time of its own."""
    if not (url := site.env["DATABASE_URL"]):
        return False
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    with psycopg.connect(url) as connection:
        return bool(connection.execute(f"SELECT FROM pg_stat_activity WHERE state = 'active' AND {others}").rowcount)


def peak_megabytes(server: psutil.Process) -> float:
    """Of the largest web worker, as Linux recorded it."""
    workers = [child for child in server.children() if "serve" in child.cmdline()]
    statuses = (Path(f"/proc/{worker.pid}/status").read_text() for worker in workers)
    return max(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6


def run(site: sites.Site, repeats: int) -> None:
    def empty_cache() -> None:
        shutil.rmtree(site.folder / "data" / "cache", ignore_errors=True)

    researcher = Researcher(site, site.serve())
    server = psutil.Process(site.server.pid)
    wait_for_rest(site)
    first = researcher.milliseconds("", empty_cache)
    figures = json.loads(researcher.read("?format=json"))
    print(f"{figures['labels']:,} labels on {figures['items']:,} items")
    print(f"The whole page as a new web worker's first report: {first:.0f} ms\n")
    print(f"{f'ms, median (maximum) of {repeats}':<32}{'uncached':>16}{'cached':>16}")
    for title, page in PAGES.items():
        uncached = [researcher.milliseconds(page, empty_cache) for _ in range(repeats)]
        cached = [researcher.milliseconds(page) for _ in range(repeats)]
        cells = (f"{statistics.median(times):.0f} ({max(times):.0f})".rjust(16) for times in (uncached, cached))
        print(f"{title:<32}{''.join(cells)}", flush=True)
    print(f"\nPeak memory of a web worker: {peak_megabytes(server):.0f} MB\n")
    site.kill(site.server)
    print(f"{'':<52}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    for form in ("json", "html", "simple-evals"):
        empty_cache()
        command = "agreement", "--project", PROJECT, "--grader", "first", "--format", form
        importing.measure(site, f"agreement --format {form}", *command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL", help="a server on which to make a database")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print("PostgreSQL" if options.postgres else "SQLite")
    with sites.temporary_site(options.postgres) as site:
        fill(site, Simulation(options.scale))
        run(site, options.repeats)


if __name__ == "__main__":
    main()
