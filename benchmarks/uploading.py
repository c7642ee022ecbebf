"""5,000 graded responses sent to a running site, from the start of the upload until they are stored; and their export.

python -m benchmarks.uploading [--rows FILE_allresults.json] [--postgres URL] [--repeats 2]
"""

import argparse
import asyncio
import time
from pathlib import Path

from benchmarks import agreement, screen
from tests.support import sites
from tests.support.simulated_physician import Visitor

COUNT = 5000
LOOK_EVERY = 0.1
MAKE_PROJECT = "from reviews.people import projects; projects.get_or_create('p')"


async def upload(site: sites.Site, owner: Visitor, file: Path) -> None:
    token = await owner.make_api_token(f"{site.url}/projects/p/")
    headers = {"Authorization": f"Bearer {token}"}
    with file.open("rb") as content:
        start = time.perf_counter()
        async with owner.http.post(f"{site.url}/api/v1/imports", data={"files": content}, headers=headers) as reply:
            job = await reply.json()
    while job["state"] != "done":
        if job["state"] == "failed":
            raise SystemExit(job["message"])
        await asyncio.sleep(LOOK_EVERY)
        async with owner.http.get(f"{site.url}/api/v1/jobs/{job['id']}", headers=headers) as reply:
            job = await reply.json()
    print(f"import {time.perf_counter() - start:.1f} s", end="; ")


async def download(site: sites.Site, owner: Visitor) -> None:
    start = time.perf_counter()
    async with owner.http.post(f"{site.url}/projects/p/export/", data={"kind": "run"}, headers=owner.token) as reply:
        size = len(await reply.read())
    print(f"export {time.perf_counter() - start:.1f} s, {size / 1e6:.0f} MB")


async def measure(site: sites.Site, file: Path) -> None:
    site.run("migrate")
    site.run("shell", "--no-imports", "-c", MAKE_PROJECT)
    link, owner = site.serve(), Visitor()
    async with owner.http:
        await owner.send_form(link)
        agreement.wait_for_rest(site)
        await upload(site, owner, file)
        agreement.wait_for_rest(site)
        await download(site, owner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=Path, metavar="FILE", help="real rows to repeat; default: simulated ones")
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--repeats", type=int, default=2, help="each on a new site")
    options = parser.parse_args()
    for _ in range(options.repeats):
        with sites.temporary_site(options.postgres) as site:
            asyncio.run(measure(site, screen.write_rows(site.folder, options.rows, COUNT)))


if __name__ == "__main__":
    main()
