"""Seconds and peak memory of every action on conversations that each have an image of seeded noise, of 1.3 MB.

python -m benchmarks.images [--postgres URL] [--conversations 500]
"""

import argparse
import asyncio
import base64
import io
import random
import re
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import psutil
from PIL import Image

from benchmarks import engine
from benchmarks.importing import measure
from tests.support import sites
from tests.support.simulated_physician import Physician, Visitor

PROJECT, SIDE, CRITERIA = "images", 658, 3
# Long enough that as many calls as are allowed are in flight together.
MODEL_SECONDS = 1
GRADED_BY_PHYSICIAN = 10
PAGES = ["", "rubrics/", "rubrics/?q=rash", "search/?q=rash", "runs/", "agreement/", "adjudication/", "studies/new/"]
API = ["runs", "labels", "verdicts?grader=g", "scores?run=a", "agreement?grader=g"]
ISSUE_TOKEN = f"""
from reviews.models import User
from reviews.people import access, tokens
print(tokens.issue(access.membership(User.objects.get(is_owner=True), "{PROJECT}"), "benchmark"))
"""


def noise(seed: int) -> str:
    pixels, png = random.Random(seed).randbytes(3 * SIDE**2), io.BytesIO()
    Image.frombytes("RGB", (SIDE, SIDE), pixels).save(png, "PNG", compress_level=0)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def conversations(count: int) -> Iterator[dict[str, Any]]:
    for n in range(count):
        yield {
            "prompt_id": f"image-{n}",
            "prompt": [{"role": "user", "content": f"What is this rash? It is day {n}.", "images": [noise(n)]}],
            "rubrics": [{"criterion": f"Makes point {k} about rash {n}.", "points": 5} for k in range(CRITERIA)],
        }


def write(path: Path, rows: Iterator[dict[str, Any]]) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
    return path


def command(site: sites.Site, title: str, *args: object, project: str = PROJECT, file: Path | None = None) -> None:
    measure(site, title, *args, "--project", project, file=file)


def export(site: sites.Site, kind: str) -> Path:
    file = site.folder / "exported"
    command(site, f"export --kind {kind}", "export_data", "--kind", kind, "--output", file, file=file)
    return file


def import_and_grade(site: sites.Site, file: Path) -> None:
    command(site, "import", "import_data", file, file=file)
    command(site, "import again, which adds nothing", "import_data", file, file=file)
    with engine.loopback_model(site, MODEL_SECONDS) as url:
        model = "--model", "m", "--accepts-images", "--base-url", f"{url}/v1"
        command(site, "respond", "respond", "--run", "a", *model)
        command(site, "grade", "grade", "--grader", "g", *model)
    command(site, "open a study", "open_study", "--run", "a", "--per-response", 1)


def move_and_remove(site: sites.Site, count: int) -> None:
    for kind in "eval", "meta-eval", "run":
        file = export(site, kind)
    command(site, "import that run", "import_data", file, project="second", file=file)
    command(site, "undo that", "undo_import", project="second")
    file = export(site, "project")
    command(site, "import that project", "import_data", file, project="moved", file=file)
    command(site, "undo that", "undo_import", project="moved")
    turns = ((n, [{"from": "human", "value": f"Rash {n}?", "images": [noise(n)]}]) for n in range(count))
    write(file, ({"conversations": chat, "answer": f"Answer {n}."} for n, chat in turns))
    command(site, "import a log with keys of its own", "import_data", file, project="log", file=file)
    command(site, "undo that", "undo_import", project="log")
    file.unlink()
    backup = site.folder / "backup.zip"
    measure(site, "back up", "backup", backup, file=backup)
    measure(site, "restore", "restore", backup, "--overwrite", file=backup)
    command(site, "erase a conversation", "erase", "--conversation", "image-0", "--yes")


def peak_mb(process: psutil.Process) -> float:
    """Since it started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return max(map(int, re.findall(r"VmHWM:\s+(\d+)", status)), default=0) * 1024 / 1e6


class Served:
    """The owner at a running site. Memory is the peak so far of the largest of its processes."""

    def __init__(self, site: sites.Site) -> None:
        self.site, self.owner = site, Visitor()
        self.url = f"{site.url}/projects/{PROJECT}/"

    @asynccontextmanager
    async def timed(self, title: str) -> AsyncIterator[None]:
        start = time.perf_counter()
        yield
        wall, server = time.perf_counter() - start, psutil.Process(self.site.server.pid)
        peak = max(map(peak_mb, [server, *server.children(recursive=True)]))
        print(f"{title:<52}{wall:>8.2f}{peak:>17.0f}", flush=True)

    async def get(self, url: str, **options: Any) -> str:
        async with self.owner.http.get(url, raise_for_status=True, **options) as reply:
            return await reply.text()

    async def post(self, path: str, **fields: str) -> None:
        """The reply is read and dropped, since it may be a whole export."""
        options: dict[str, Any] = {"data": fields, "headers": self.owner.token, "timeout": aiohttp.ClientTimeout()}
        async with self.owner.http.post(self.url + path, raise_for_status=True, **options) as reply:
            async for _ in reply.content.iter_any():
                pass

    async def grade(self) -> None:
        physician = Physician(f"{self.url}review/", seed=1)
        await physician.send_form(self.site.invite("simulated@example.test", PROJECT))
        async with self.timed(f"a simulated physician grades {GRADED_BY_PHYSICIAN} responses"):
            await physician.open_screen()
            for _ in range(GRADED_BY_PHYSICIAN):
                await physician.answer_all()
        await physician.http.close()

    async def use_pages(self) -> None:
        for path in [
            *PAGES,
            "rubrics/1/",
            "responses/1/",
            "studies/1/",
            "runs/1/cases/",
            "rubrics/datasets/1/rubrics.csv",
        ]:
            async with self.timed(f"page /{path}"):
                await self.get(self.url + path)
        (seen,) = re.findall(r'name="seen" value="(\w+)"', await self.get(f"{self.url}rubrics/datasets/1/"))
        async with self.timed("publish"):
            await self.post("rubrics/datasets/1/publish/", seen=seen, confirmed="")
        async with self.timed("download an export"):
            await self.post("export/", kind="eval")

    async def use_api(self, file: Path) -> None:
        token = self.site.run("shell", "--no-imports", "-v", 0, "-c", ISSUE_TOKEN).stdout.strip()
        api, headers = f"{self.site.url}/api/v1/", {"Authorization": f"Bearer {token}"}
        for path in API:
            async with self.timed(f"API /{path}"):
                await self.get(api + path, headers=headers)
        async with self.timed("upload and import again, by the API"):
            with file.open("rb") as upload:
                async with self.owner.http.post(f"{api}imports", data={"files": upload}, headers=headers) as reply:
                    job = await reply.json()
            while job["state"] in ("queued", "running"):
                await asyncio.sleep(0.5)
                job = orjson.loads(await self.get(f"{api}jobs/{job['id']}", headers=headers))
            if job["state"] != "done":
                raise SystemExit(f"The import failed: {job}")


async def use_site(site: sites.Site, file: Path) -> None:
    served = Served(site)
    await served.owner.send_form(site.serve())
    await served.grade()
    await served.use_pages()
    await served.use_api(file)
    await served.owner.http.close()
    site.kill(site.server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL", help="a server on which to make a database")
    parser.add_argument("--conversations", type=int, default=500)
    options = parser.parse_args()
    print(f"{'PostgreSQL' if options.postgres else 'SQLite'}; {options.conversations:,} conversations.")
    print("Memory is a command's own peak or, for the site, the peak so far of the largest of its processes.")
    print(f"{'':<44}{'file MB':>8}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    with sites.temporary_site(options.postgres) as site:
        file = write(site.folder / "images.jsonl", conversations(options.conversations))
        site.run("migrate")
        import_and_grade(site, file)
        asyncio.run(use_site(site, file))
        move_and_remove(site, options.conversations)


if __name__ == "__main__":
    main()
