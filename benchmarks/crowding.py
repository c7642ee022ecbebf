"""Simulated physicians' saves while other clients stall, or read reports, on simulated data of the published size.

python -m benchmarks.crowding [--postgres URL]
"""

import argparse
import asyncio
import itertools
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import uvloop

from benchmarks import latency, physicians
from benchmarks.simulate import Simulation
from tests.support import sites
from tests.support.simulated_physician import Physician, Visitor

ROOT = f"/projects/{physicians.PROJECT}/"
PHYSICIANS, STALLED, READERS = 20, 30, 12


@contextmanager
def stalled(site: sites.Site, visitor: Visitor) -> Iterator[None]:
    """Half have sent the start of an upload. The others have asked for the rubrics as a file, and read nothing."""
    cookies = "; ".join(f"{cookie.key}={cookie.value}" for cookie in visitor.http.cookie_jar)
    headers = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {cookies}\r\n"
    form = "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 5000000\r\n"
    upload = f"POST {ROOT}import/ {headers}{form}\r\n--b\r\n"
    download = f"GET {ROOT}rubrics/datasets/1/rubrics.csv {headers}\r\n"
    with ExitStack() as connections:
        for request in [upload, download] * (STALLED // 2):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", site.port)))
            connection.sendall(request.encode())
        yield


async def read_reports(site: sites.Site, reader: Visitor) -> None:
    """Each new label makes the next load work the report out again."""
    for page in itertools.cycle(["agreement/", "agreement/physicians/", "runs/"]):
        async with reader.http.get(f"{site.url}{ROOT}{page}", raise_for_status=True) as reply:
            await reply.read()


async def time_saves(title: str, team: Sequence[Physician], seconds: float) -> None:
    tally = await physicians.work(team, seconds)
    print(f"{title}: {latency.summary(tally.seconds['answer'] + tally.seconds['submit'])}", flush=True)
    if tally.refused or tally.dropped:
        raise SystemExit(f"{tally.refused} requests were refused, and {tally.dropped} dropped.")


async def measure(site: sites.Site, options: argparse.Namespace) -> None:
    physicians.prepare(site, Simulation(options.scale), stops_itself=False)
    team, researcher = await physicians.invite(site, site.serve(), PHYSICIANS), Visitor()
    try:
        await researcher.send_form(site.invite("simulated-researcher@example.test", physicians.PROJECT, "researcher"))
        await physicians.work(team, 2 * physicians.ARRIVAL_SECONDS)
        await time_saves(f"The saves of {PHYSICIANS} physicians, alone", team, options.seconds)
        with stalled(site, researcher):
            await time_saves(f"with {STALLED} stalled clients", team, options.seconds)
            start = time.perf_counter()
            async with researcher.http.get(f"{site.url}{ROOT}studies/", raise_for_status=True):
                print(f"  a researcher's page then took {1000 * (time.perf_counter() - start):.0f} ms")
        async with asyncio.TaskGroup() as group:
            readers = [group.create_task(read_reports(site, researcher)) for _ in range(READERS)]
            await time_saves(f"with {READERS} readers of reports", team, options.seconds)
            for reader in readers:
                reader.cancel()
    finally:
        await asyncio.gather(*(one.http.close() for one in (researcher, *team)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--scale", type=float, default=1, help="of the published size")
    options = parser.parse_args()
    with sites.temporary_site(options.postgres) as site:
        uvloop.run(measure(site, options))


if __name__ == "__main__":
    main()
