"""A site with 100 runs of the published size: every page, and how long each action makes a physician's save wait.

python -m benchmarks.many_runs [--postgres URL] [--runs 100] [--scale 1] [--keep FOLDER] [--only pages|actions]

Building the site takes minutes. With `--keep` it is built once, and each measurement is made on a copy. On PostgreSQL
the URL must be a superuser's, and the kept database is named `healthbench_many_runs_` and the number of runs.
"""

import argparse
import asyncio
import html
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from benchmarks import agreement, engine, everything
from benchmarks.simulate import Simulation
from tests.support import sites
from tests.support.simulated_physician import Physician, Tally, Visitor

PROJECT = everything.PROJECT
ROOT = f"/projects/{PROJECT}/"
SECONDS_BETWEEN_SAVES = 0.05
UNLINKED = [*everything.UNLINKED, *(f"studies/new/?question={asked}" for asked in ("better", "score", "free"))]
# By question, the form that is sent for a new study's review.
REVIEWS: dict[str, dict[str, Any]] = {
    "trust": {"grader": "g@1", "criteria": "consensus", "budget_hours": 20},
    "better": {"run": "run-1", "against": "run-2", "margin": 0.05, "budget_hours": 20},
    "score": {"run": "run-2", "width": 0.1, "budget_hours": 20},
    "free": {"sample": 200, "per_response": 2, "mode": "blind"},
}


def build(site: sites.Site, simulation: Simulation, runs: int) -> None:
    """The rubrics, one run and the meta-evaluation are imported. The database makes the other runs itself."""
    rubrics, results = simulation.write_eval(site.folder), simulation.write_results(site.folder, "run-1")
    meta, verdicts = simulation.write_meta_evaluation(site.folder)
    for file, *named in [rubrics], [results, "--run", "run-1", "--grader", "g"], [meta], [verdicts, "--grader", "g"]:
        site.run("import_data", file, "--project", PROJECT, *named)
        Path(str(file)).unlink()
    site.run("shell", "-c", f"from benchmarks import simulated_runs; simulated_runs.grow_to({PROJECT!r}, {runs})")
    sites.administer(site.env["DATABASE_URL"], "VACUUM ANALYZE")  # as autovacuum would, in time


@contextmanager
def built_site(options: argparse.Namespace) -> Iterator[sites.Site]:
    simulation, kept = Simulation(options.scale), None
    if options.keep:
        name = f"healthbench_many_runs_{options.runs}"
        kept = sites.Site(options.keep.resolve(), sites.database_url(options.postgres, name), sites.MANAGE)
        if not kept.folder.exists():
            sites.administer(options.postgres, f"CREATE DATABASE {name}")
            kept.folder.mkdir(parents=True)
            build(kept, simulation, options.runs)
    with sites.temporary_site(options.postgres, like=kept) as site:
        if not kept:
            build(site, simulation, options.runs)
        yield site


class Admin(Visitor):
    def __init__(self, site: sites.Site) -> None:
        super().__init__()
        self.site, self.server = site, psutil.Process(site.server.pid)

    async def get(self, path: str) -> str:
        async with self.http.get(self.site.url + ROOT + path, raise_for_status=True) as reply:
            return await reply.text()

    async def post(self, path: str, **fields: Any) -> str:
        """Returns the address that the action leads to. One that is refused ends the benchmark."""
        url, endless = self.site.url + ROOT + path, aiohttp.ClientTimeout()
        async with self.http.post(
            url, data=fields, headers=self.token, allow_redirects=False, timeout=endless
        ) as reply:
            if reply.status != 302 and reply.content_type != "application/octet-stream":
                said = re.sub(r"(?s)<.*?>|\s+", " ", (await reply.text()).partition("<main")[2])
                raise SystemExit(f"{path} answered {reply.status}: {' '.join(said.split())[:600]}")
            return reply.headers.get("Location", "").removeprefix(ROOT)

    async def find(self, path: str, pattern: str) -> str:
        return html.unescape(re.findall(pattern, await self.get(path))[0])

    async def seen(self, path: str) -> str:
        """The digest of what that page shows, which its button sends back."""
        return await self.find(path, r'name="seen" value="(\w+)"')

    async def review(self, question: str) -> str:
        url = f"{self.site.url}{ROOT}studies/new/?question={question}"
        async with self.http.post(url, data=REVIEWS[question], headers=self.token, raise_for_status=True) as reply:
            page = await reply.text()
        if 'name="confirmed"' not in page:
            raise SystemExit(f"The plan for the question “{question}” was refused.")
        return page

    async def run(self, *command: object) -> str:
        return (await asyncio.to_thread(self.site.run, *command, "--project", PROJECT)).stdout

    async def wait_for_rest(self) -> None:
        await asyncio.to_thread(agreement.wait_for_rest, self.site)

    def forget_peak_memory(self) -> None:
        for process in self.server.children():
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")


async def time_pages(admin: Admin) -> None:
    """Each page's first load, once the site's own work in the background is done."""
    found: dict[str, tuple[float, float]] = {}

    async def load(name: str, request: Awaitable[str]) -> str:
        admin.forget_peak_memory()
        start = time.perf_counter()
        page = await request
        found[name] = time.perf_counter() - start, agreement.peak_megabytes(admin.server)
        return page

    waiting = deque(["", *UNLINKED])
    while waiting:
        path = waiting.popleft()
        name = path if "question=" in path else everything.page_name(path)
        if name not in found and "format=" not in path:
            page = await load(name, admin.get(path))
            waiting += map(html.unescape, re.findall(rf'href="{ROOT}([^"#]*)', page))
    for question in REVIEWS:
        await load(f"the review of a new study: {question}", admin.review(question))
    print(f"{'First load, the slowest first':<56}{'ms':>10}{'peak MB':>16}")
    for name, (seconds, megabytes) in sorted(found.items(), key=lambda page: -page[1][0]):
        print(f"{name:<56}{1000 * seconds:>10,.0f}{megabytes:>16,.0f}", flush=True)


class Actions:
    """Each is done while a simulated physician saves answers, one after another."""

    def __init__(self, admin: Admin, physician: Physician, simulation: Simulation) -> None:
        self.admin, self.physician, self.simulation = admin, physician, simulation

    @asynccontextmanager
    async def timed(self, title: str) -> AsyncIterator[None]:
        tally = self.physician.tally = Tally()
        is_over = asyncio.Event()

        async def save() -> None:
            while not is_over.is_set():
                await self.physician.answer()
                await asyncio.sleep(SECONDS_BETWEEN_SAVES)

        saving, start = asyncio.create_task(save()), time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        is_over.set()
        await saving
        longest = max(max(times) for times in tally.seconds.values())
        failed = f"  {tally.refused + tally.dropped} failed" if tally.refused or tally.dropped else ""
        print(f"{title:<56}{1000 * seconds:>10,.0f}{1000 * longest:>16,.0f}{failed}", flush=True)

    async def press(self, title: str, path: str, **fields: Any) -> str:
        async with self.timed(title):
            return await self.admin.post(path, **fields)

    async def all(self) -> None:
        print(f"{'Action':<56}{'ms':>10}{'longest save':>16}")
        async with self.timed("nothing"):
            await asyncio.sleep(3)
        for group in self.studies, self.exports, self.jobs, self.imports, self.rubrics, self.conversations:
            await group()
        # Last, since the simulated physician gives no reasons and so cannot adjudicate.
        await self.press("send 100 disputes", "adjudication/", kind="PHYSICIANS", limit=100)
        await self.press("send all disputes", "adjudication/", kind="PHYSICIANS")

    async def studies(self) -> None:
        plan = {"confirmed": "", "per_response": 2, "mode": "blind"}
        study = await self.press("open a study of 200", "studies/new/?question=free", sample=200, **plan)
        await self.press("enlarge it to 400", f"{study}edit/", name="Larger", size=400, per_response=2)
        await self.press("delete it", f"{study}manage/", delete="", confirmed="")
        asked = REVIEWS["trust"] | {"confirmed": ""}
        study = await self.press("open a study of the grader", "studies/new/?question=trust", **asked)
        await self.press("close it", f"{study}open/", open="no")
        study = await self.press("open a study of every response", "studies/new/?question=free", **plan)
        await self.press("delete it", f"{study}manage/", delete="", confirmed="")
        whose = await self.admin.find("set-aside/", r'value="(physician-\d+)"')
        await self.press("set a physician's labels aside", "set-aside/", set_aside="", whose=whose, reason="A test")
        await self.take_back()

    async def take_back(self) -> None:
        number = await self.admin.find("set-aside/", r'name="take_back" value="(\d+)"')
        await self.press("take that back", "set-aside/", take_back=number)

    async def exports(self) -> None:
        """Up to the start of the download, after which nothing is written."""
        await self.press("export a run", "export/", kind="run", run="run-2")
        await self.press("export all verdicts", "export/", kind="verdicts")

    async def jobs(self) -> None:
        admin = self.admin
        with engine.loopback_model(admin.site, 1) as url:
            model = "--model", "m", "--base-url", f"{url}/v1"
            async with self.timed("grade 100 items, by command"):
                await admin.run("grade", "--grader", "live", "--limit", 100, *model)
            grader = await admin.find("graders/", r'(graders/\d+/)">live<')
            async with self.timed("start grading all runs, until its first verdict"):
                job = await admin.post(grader, concurrency=10)
                while not re.search(r'<progress[^>]* value="[1-9]', await admin.get(f"{job}line/")):
                    await asyncio.sleep(0.5)
            await self.press("cancel that job", f"{job}steer/", cancel="")
            await admin.wait_for_rest()

    async def imports(self) -> None:
        admin = self.admin
        for title, write, named in (
            ("a run without verdicts", self.simulation.write_responses, []),
            ("a graded run", self.simulation.write_results, ["--grader", "g"]),
        ):
            await admin.run("import_data", await asyncio.to_thread(write, admin.site.folder, "x"), "--run", "x", *named)
            await admin.wait_for_rest()
            entry = await admin.find("import/", r'(import/\d+/)"')
            if named:
                await self.press(f"set the import of {title} aside", entry, set_aside="", reason="A test")
                await self.take_back()
                await self.press(f"undo the import of {title}", entry, undo="")
            else:
                newest = admin.site.run("shell", "-v", 0, "-c", "print(Run.objects.latest('pk').pk)").stdout
                await self.press(f"delete {title}", f"runs/{newest.strip()}/manage/", delete="", confirmed="")

    async def rubrics(self) -> None:
        admin, dataset = self.admin, "rubrics/datasets/1/"
        await self.press("rename a run", "runs/1/manage/", rename="", name="first")
        await self.press("archive a run", "runs/3/manage/", archive="")
        checklist, line = f"{dataset}checklist/", {"name0": "Tone", "text0": "How kind is it?", "levels0": "1-3"}
        await self.press(
            "add a criterion to the checklist", checklist, save="", seen=await admin.seen(checklist), **line
        )
        await self.press("take it off again", checklist, save="", seen=await admin.seen(checklist))
        await self.press("publish the dataset", f"{dataset}publish/", seen=await admin.seen(dataset), confirmed="")
        change = {"withdraw": "", "dataset": "main", "reason": "A test"}
        dataset = await self.press("withdraw a conversation, in a new version", "rubrics/1/withdraw/", **change)
        await self.press("carry a run to that version", f"{dataset}carry/1/")

    async def conversations(self) -> None:
        await self.press("withhold a conversation", "rubrics/2/withhold/", note="A test")
        await self.press("release it", "rubrics/2/erase/", release="")
        await self.press("erase a conversation", "rubrics/2/erase/", erase="", is_understood="on")


async def measure(site: sites.Site, options: argparse.Namespace) -> None:
    link = site.invite("simulated@example.test", PROJECT)
    site.run("open_study", "--project", PROJECT, "--run", "run-1")
    owner_link, start = site.serve(), time.perf_counter()
    admin, physician = Admin(site), Physician(f"{site.url}{ROOT}review/", 0)
    async with admin.http, physician.http:
        await admin.send_form(owner_link)
        own = await admin.find("members/", r'href="([^"]+)">owner@')
        await admin.send_form(site.url + own, grades="on")  # so that the owner has every page
        await physician.send_form(f"{site.url}/accounts/{link.partition('/accounts/')[2]}")
        await physician.open_screen()
        await physician.answer_all()
        await admin.wait_for_rest()
        print(f"The site's work in the background, after its start: {time.perf_counter() - start:.0f} s")
        if options.only != "actions":
            await time_pages(admin)
        if options.only != "pages":
            await Actions(admin, physician, Simulation(options.scale)).all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--scale", type=float, default=1, help="of the published size, for each run")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the site there, or reuse the one there")
    parser.add_argument("--only", choices=["pages", "actions"])
    options = parser.parse_args()
    print(f"{'PostgreSQL' if options.postgres else 'SQLite'}, {options.runs} runs")
    with built_site(options) as site:
        asyncio.run(measure(site, options))


if __name__ == "__main__":
    main()
