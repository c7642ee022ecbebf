"""Simulated physicians grading at once over HTTP, on simulated data of the published size.

python -m benchmarks.physicians [--postgres URL]
"""

import argparse
import asyncio
import copy
import csv
import io
import re
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import psutil
import uvloop

from benchmarks import engine, latency
from benchmarks.simulate import Simulation
from tests.support import sites
from tests.support.simulated_physician import Physician, Tally, Visitor

PROJECT, PER_RESPONSE = "load", 2
SECONDS_PER_ANSWER = 2
# The physicians open the screen over this long, and are then all at work.
ARRIVAL_SECONDS = 10


def prepare(site: sites.Site, simulation: Simulation, *, stops_itself: bool) -> None:
    site.run("import_data", simulation.write_eval(site.folder), "--project", PROJECT)
    site.run("import_data", simulation.write_results(site.folder), "--project", PROJECT, "--run", "0", "--grader", "g")
    site.run("import_data", simulation.write_meta_evaluation(site.folder)[0], "--project", PROJECT)
    if stops_itself:  # the question that takes longest to check, and a width that it never reaches
        question = "--question", "score", "--run", "0", "--width", 0.001
        site.run("open_study", "--project", PROJECT, "--per-response", PER_RESPONSE, *question)
    else:
        open_study(site)


def open_study(site: sites.Site) -> str:
    return site.run("open_study", "--project", PROJECT, "--dataset", "main", "--per-response", PER_RESPONSE).stdout


def grow(site: sites.Site, simulation: Simulation, runs: int) -> None:
    for name in map(str, range(1, runs)):
        site.run("import_data", simulation.write_responses(site.folder, name), "--project", PROJECT, "--run", name)


async def invite(site: sites.Site, owner_link: str, count: int) -> list[Physician]:
    owner = Visitor()
    await owner.send_form(owner_link)
    emails = "\n".join(f"simulated-{n}@example.test" for n in range(count))
    page = await owner.send_form(f"{site.url}/projects/{PROJECT}/members/", emails=emails, role="physician")
    await owner.http.close()
    physicians = [Physician(f"{site.url}/projects/{PROJECT}/review/", seed) for seed in range(count)]
    for physician, link in zip(physicians, re.findall(r'readonly value="([^"]+)"', page), strict=True):
        await physician.send_form(link)
    return physicians


async def work(physicians: Sequence[Physician], seconds: float) -> Tally:
    """Answers fall due on a fixed beat, so a slow server is sent no fewer."""
    tally, start = Tally(), time.perf_counter()

    async def one(physician: Physician, share: float) -> None:
        physician.tally = tally
        due = start + share * (SECONDS_PER_ANSWER if physician.name else ARRIVAL_SECONDS)
        while due < start + seconds:
            await asyncio.sleep(due - time.perf_counter())
            await (physician.answer() if physician.name else physician.open_screen())
            due += SECONDS_PER_ANSWER

    await asyncio.gather(*(one(physician, physician.rng.random()) for physician in physicians))
    return tally


async def restart(site: sites.Site, after: float) -> None:
    await asyncio.sleep(after)
    await asyncio.to_thread(site.kill, site.server)
    await asyncio.to_thread(site.serve)


async def beside(site: sites.Site, physicians: Sequence[Physician], seconds: float, *command: object) -> Tally:
    """The requests that end between the start of a command and its end, or the end of the time allowed."""
    working = asyncio.create_task(work(physicians, seconds))
    process = site.spawn([*site.program, *command])
    while process.poll() is None and not working.done():
        await asyncio.sleep(0.05)
    # Long enough for the requests that it held up to land.
    await asyncio.sleep(0.5)
    during = copy.deepcopy(physicians[0].tally)
    await working
    site.kill(process)
    return during


async def measure_beside_jobs(site: sites.Site, physicians: Sequence[Physician], simulation: Simulation) -> None:
    meta = (await asyncio.to_thread(simulation.write_meta_evaluation, site.folder))[0]
    tally = await beside(site, physicians, 15, "import_data", meta, "--project", "other")
    report("While the meta-evaluation is imported", tally, {})
    with engine.loopback_model(site, 1) as url:
        grading = "grade", "--project", PROJECT, "--grader", "live", "--model", "m", "--base-url", f"{url}/v1"
        report("While a grader runs, 120 calls in flight at 1 s each", await beside(site, physicians, 15, *grading), {})


def faults(site: sites.Site, physicians: Sequence[Physician]) -> dict[str, int]:
    """Hold what the site exports against what each physician was told."""
    history, labels = (
        list(csv.DictReader(io.StringIO(site.run("export_data", "--project", PROJECT, "--kind", kind).stdout)))
        for kind in ("history", "labels")
    )
    stored = defaultdict(list)
    for row in history:
        stored[row["rater"]].append(int(row["outcome"] == "met"))
    counted = Counter(row["physician"] for row in labels)
    given = Counter(response for physician in physicians for response in physician.responses.values())
    return {
        "answers lost": sum(max(0, len(p.saved) - len(stored[p.name])) for p in physicians),
        "answers doubled": sum(max(0, len(stored[p.name]) - len(p.saved)) for p in physicians),
        "answers altered": sum(a != b for p in physicians for a, b in zip_longest(p.saved, stored[p.name])),
        "labels miscounted": sum(abs(p.submitted_labels - counted[p.name]) for p in physicians),
        "responses over quota": sum(count > PER_RESPONSE for count in given.values()),
        "responses given twice": sum(len(p.responses) - len(set(p.responses.values())) for p in physicians),
    }


def report(title: str, tally: Tally, found: dict[str, int]) -> None:
    print(f"{title}\n  all requests: {latency.summary([s for times in tally.seconds.values() for s in times])}")
    for kind, seconds in tally.seconds.items():
        print(f"  {kind}: {latency.summary(seconds)}")
    counts = {"errors": tally.refused, "connections dropped": tally.dropped} | found
    print("  " + ", ".join(f"{name}: {count}" for name, count in counts.items()), flush=True)


async def cost_of_next(physician: Physician) -> str:
    physician.tally = Tally()
    for _ in range(100):
        await physician.answer_all()
    return latency.summary(physician.tally.seconds["next"])


def server_cpu(site: sites.Site) -> float:
    return float(sum(sum(child.cpu_times()[:2]) for child in psutil.Process(site.server.pid).children()))


async def measure(site: sites.Site, options: argparse.Namespace) -> bool:
    simulation = Simulation(options.scale)
    prepare(site, simulation, stops_itself=options.stops_itself)
    newcomer, *physicians = everyone = await invite(site, site.serve(), 1 + options.physicians)
    try:
        cpu = server_cpu(site)
        steady = await work(physicians, options.seconds)
        cpu = server_cpu(site) - cpu
        before = await asyncio.to_thread(faults, site, physicians)
        report(f"{len(physicians)} simulated physicians, an answer each every {SECONDS_PER_ANSWER} s", steady, before)
        print(f"  web server's CPU: {cpu / options.seconds:.2f} cores")
        shaken, _ = await asyncio.gather(work(physicians, options.seconds / 2), restart(site, options.seconds / 6))
        after = await asyncio.to_thread(faults, site, physicians)
        report("The same, with the server killed and restarted midway (times include the backlog)", shaken, after)
        await measure_beside_jobs(site, physicians, simulation)
        await newcomer.open_screen()
        print(f"Taking the next response\n  1x the data: {await cost_of_next(newcomer)}")
        if options.times > 1:
            await asyncio.to_thread(grow, site, simulation, options.times)
            print(f"  {(await asyncio.to_thread(open_study, site)).strip()}")
            print(f"  {options.times}x the data: {await cost_of_next(newcomer)}")
    finally:
        await asyncio.gather(*(physician.http.close() for physician in everyone))
    return not any([steady.refused, steady.dropped, shaken.refused, *before.values(), *after.values()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--physicians", type=int, default=262)
    parser.add_argument("--stops-itself", action="store_true", help="a study with a question, which the worker checks")
    parser.add_argument("--seconds", type=float, default=45)
    parser.add_argument("--scale", type=float, default=1, help="of the published size")
    parser.add_argument("--times", type=int, default=10, help="the data, for the cost of the next response")
    options = parser.parse_args()
    with sites.temporary_site(options.postgres) as site:
        if not uvloop.run(measure(site, options)):
            raise SystemExit(f"The counts do not hold. The server's log:\n{(site.folder / 'log').read_text()[-3000:]}")


if __name__ == "__main__":
    main()
