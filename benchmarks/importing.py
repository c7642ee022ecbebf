"""Wall time and peak memory of whole import, export and undo commands, on simulated files of the published size.

python -m benchmarks.importing [--postgres URL] [--scale 1]
"""

import argparse
import os
import time
from pathlib import Path

import orjson

from benchmarks.simulate import Simulation
from tests.support import sites


def measure(site: sites.Site, title: str, *args: object, file: Path | None = None) -> None:
    """Run a command in a process of its own, start-up included, and print a row of the table."""
    start = time.perf_counter()
    process = site.spawn([*site.program, *args])
    _, process.returncode, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(f"{title} failed:\n{(site.folder / 'log').read_text()}")
    size = f"{file.stat().st_size / 1e6:.0f}" if file else ""
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6  # Linux counts in KiB
    print(f"{title:<44}{size:>8}{wall:>8.2f}{cpu:>8.2f}{peak:>9.0f}", flush=True)


def run(site: sites.Site, simulation: Simulation) -> None:
    def imported(title: str, file: Path, project: str) -> None:
        measure(site, f"import {title}", "import_data", file, "--project", project, file=file)

    def exported(title: str, kind: str, project: str) -> Path:
        file = site.folder / f"exported-{kind}"
        measure(
            site, f"export {title}", "export_data", "--project", project, "--kind", kind, "--output", file, file=file
        )
        return file

    meta, verdicts = simulation.write_meta_evaluation(site.folder)
    print(f"{'':<44}{'file MB':>8}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    measure(site, "make the database", "migrate")
    imported("the meta-evaluation", meta, "meta")
    measure(site, "undo that", "undo_import", "--project", "meta")
    imported("it once more", meta, "meta")
    imported("it again, which adds nothing", meta, "meta")
    imported("its verdicts", verdicts, "meta")
    exported("the meta-evaluation", "meta-eval", "meta")
    imported("that sheet", exported("its labels as a sheet", "labels", "meta"), "sheet")
    responses = f"{simulation.count:,} graded responses"
    imported(f"{simulation.count:,} conversations with rubrics", simulation.write_eval(site.folder), "eval")
    imported(responses, simulation.write_results(site.folder), "run")
    exported(responses, "run", "run")
    measure(site, "undo their import", "undo_import", "--project", "run")
    imported("that project", exported("the meta-evaluation's project", "project", "meta"), "moved")
    with meta.open("rb") as rows:
        first = orjson.loads(rows.readline())
    aside = "--physician", first["anonymized_physician_ids"][0], "--reason", "Timing"
    measure(site, "set a physician aside", "set_aside", "--project", "meta", *aside)
    measure(site, "erase a conversation", "erase", "--project", "meta", "--conversation", first["prompt_id"], "--yes")
    for command in ("add_member", "a@example.test", "--role", "physician"), ("agreement",):
        measure(site, f"start-up: {command[0]} with little to do", *command, "--project", "eval")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", default="", metavar="URL", help="a server on which to make a database")
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    print(f"{'PostgreSQL' if options.postgres else 'SQLite'}; CPU and memory are the command's own.")
    with sites.temporary_site(options.postgres) as site:
        run(site, Simulation(options.scale))


if __name__ == "__main__":
    main()
