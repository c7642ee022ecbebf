"""Planning, opening and reading a study of each question over HTTP, on two simulated runs of the published size.

python -m benchmarks.planning [--postgres URL] [--scale 1] [--submissions 90]

The study's page is read after each of three further submissions, so that nothing of its answer is cached.
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import Awaitable

from benchmarks.simulate import Simulation
from tests.support import sites
from tests.support.simulated_physician import Physician, Visitor

PROJECT, REPEATS = "planned", 3
FORMS = {
    "trust": {"grader": "g@1", "criteria": "consensus"},
    "better": {"run": "a", "against": "b", "margin": "0.001"},
    "score": {"run": "a", "width": "0.001"},
}


async def _milliseconds(request: Awaitable[object]) -> float:
    start = time.perf_counter()
    await request
    return 1000 * (time.perf_counter() - start)


async def _send(lead: Visitor, url: str, fields: dict[str, str] | None = None) -> str:
    """Where it is sent on to, if anywhere."""
    method = "GET" if fields is None else "POST"
    async with lead.http.request(method, url, data=fields, headers=lead.token, allow_redirects=False) as reply:
        page = await reply.text()
        assert reply.status < 400, page
        assert "errorlist" not in page, page
        return reply.headers.get("Location", "")


async def _guess(physicians: list[Physician]) -> None:
    """Under 50 conversations, guessing stops no test of a grader."""
    for physician in physicians:
        physician.given = {item: physician.rng.randrange(2) for item in physician.case.items}
        await physician.answer_all()


async def _time_question(site: sites.Site, lead: Visitor, question: str, submissions: int) -> dict[str, float]:
    start = f"{site.url}/projects/{PROJECT}/"
    url, fields = f"{start}studies/new/?question={question}", FORMS[question] | {"budget_hours": "1000"}
    times = {"form": statistics.median([await _milliseconds(_send(lead, url)) for _ in range(REPEATS)])}
    times["review"] = statistics.median([await _milliseconds(_send(lead, url, fields)) for _ in range(REPEATS)])
    opening = asyncio.ensure_future(_send(lead, url, fields | {"confirmed": ""}))
    times["open"], study = await _milliseconds(opening), site.url + opening.result()
    physicians = [Physician(f"{start}review/", seed) for seed in range(2)]
    for number, physician in enumerate(physicians):
        await physician.send_form(site.invite(f"simulated-{question}-{number}@example.test", PROJECT))
        await physician.open_screen()
    for _ in range(submissions // 2):
        await _guess(physicians)
    fresh = []
    for _ in range(REPEATS):
        await _guess(physicians)
        fresh.append(await _milliseconds(_send(lead, study)))
    times |= {"its page, after a label": statistics.median(fresh), "again": await _milliseconds(_send(lead, study))}
    await _send(lead, f"{study}open/", {"open": "no"})
    for physician in physicians:
        await physician.http.close()
    return times


async def measure(site: sites.Site, scale: float, submissions: int) -> None:
    simulation = Simulation(scale)
    site.run("import_data", simulation.write_eval(site.folder), "--project", PROJECT)
    for run in "ab":
        site.run(
            "import_data",
            simulation.write_results(site.folder, run),
            "--project",
            PROJECT,
            "--run",
            run,
            "--grader",
            "g",
        )
    link, lead = site.serve(), Visitor()
    await lead.send_form(link)
    for question in FORMS:
        times = await _time_question(site, lead, question, submissions)
        print(f"{question:<8}", ", ".join(f"{name} {value:,.0f} ms" for name, value in times.items()), flush=True)
    await lead.http.close()
    start = time.perf_counter()
    site.run("open_study", "--project", PROJECT, "--until-settled", "--budget-hours", 20, "--dry-run")
    print(f"open_study --until-settled --dry-run {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--submissions", type=int, default=90)
    options = parser.parse_args()
    with sites.temporary_site(options.postgres) as site:
        asyncio.run(measure(site, options.scale, options.submissions))


if __name__ == "__main__":
    main()
