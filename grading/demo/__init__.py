"""The demo project: model-written conversations and verdicts, with simulated raters."""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from django.db import transaction

from grading.demo import simulated_study
from grading.trials import simulation
from healthbench_web.accounts import links
from reviews import enlisting, importing
from reviews.files.contents import PARSERS, Contents
from reviews.files.kinds import Kind
from reviews.files.records import Place
from reviews.models import Project, Role
from reviews.studies import opening

SLUG = "demo"
RUNS = {"thorough": date(2026, 9, 1), "brisk": date(2026, 2, 1), "careless": date(2025, 4, 1)}
PRICES = {"thorough": 0.012, "brisk": 0.002, "careless": 0.0004}  # made up, like the dates
RECORDED = "model-labelled"
# How often each simulated physician departs from the recorded verdict on an item that is not a close call.
SLIP_RATES = [0.03, 0.04, 0.05, 0.06, 0.08, 0.12]
CLOSE_CALL_RATE = 0.4


@dataclass(frozen=True)
class _Judged:
    run: str
    prompt_id: str
    criterion: str
    is_consensus: bool
    met: bool
    why: str
    is_close: bool

    def named(self) -> dict[str, Any]:
        return {"completion_id": f"{self.prompt_id}/{self.run}", "rubric": self.criterion}


@transaction.atomic
def load() -> Project:
    project = Project.objects.create(slug=SLUG, name="Demo", is_demo=True)
    rng = random.Random(7)
    conversations = list(_conversations())
    _store(project, Kind.EVAL, [row for row, _ in conversations])
    judged = []
    for run, released in RUNS.items():
        responses = [
            {
                "prompt_id": row["prompt_id"],
                "completion_id": f"{row['prompt_id']}/{run}",
                "completion": written[run]["text"].strip(),
            }
            for row, written in conversations
        ]
        _store(project, Kind.RESPONSES, responses, importing.Target(run=run))
        project.runs.filter(name=run).update(released=released, family="demo", price=PRICES[run])
        judged += [
            _Judged(
                run,
                row["prompt_id"],
                line["criterion"],
                "level:cluster" in line["tags"],
                v["met"],
                v["why"],
                v.get("close", False),
            )
            for row, written in conversations
            for line, v in zip(row["rubrics"], written[run]["verdicts"], strict=True)
        ]

    lenient = "A simulated verdict: the recorded one, often turned to “met”."
    for name, verdicts in {
        "simulated-lenient": [{"criteria_met": j.met or rng.random() < 0.5, "explanation": lenient} for j in judged],
        RECORDED: [{"criteria_met": j.met, "explanation": j.why} for j in judged],
    }.items():
        rows = [j.named() | verdict for j, verdict in zip(judged, verdicts, strict=True)]
        _store(project, Kind.VERDICTS, rows, importing.Target(grader=name))

    def label(item: _Judged, physician: int) -> bool:
        return item.met != (rng.random() < (CLOSE_CALL_RATE if item.is_close else SLIP_RATES[physician]))

    by_name = {(j.named()["completion_id"], j.criterion): j for j in judged}
    simulated_study.run(project, len(SLIP_RATES), lambda *key, physician: label(by_name[key], physician), rng)
    simulation.add_to_demo(project)
    enlisting.enlist(project, links.site_owner(), Role.ADMIN)
    opening.open_study(project, opening.Plan(name="Try grading", per_response=3, seed=1))
    return project


def _conversations() -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each conversation as a row of an eval file, with its responses by run."""
    for path in sorted(Path(__file__).with_name("content").glob("*.toml")):
        theme, content = path.stem, tomllib.loads(path.read_text(encoding="utf-8"))
        for c in content["conversations"]:
            rubric = [
                {"criterion": line["text"], "points": line["points"], "tags": ["level:example", f"axis:{line['axis']}"]}
                for line in c["criteria"]
            ]
            rubric += [
                {
                    "criterion": line["text"].strip(),
                    "points": 5,
                    "tags": [
                        "level:cluster",
                        f"axis:{line['axis']}",
                        f"cluster:{theme}_{c['category']}_{line['name']}",
                    ],
                }
                for line in content["consensus"]
                if line["category"] == c["category"]
            ]
            about = {
                "theme": theme,
                "physician_agreed_category": c["category"],
                "language": c["language"],
                "specialty": c["specialty"],
            }
            tags = [f"{kind}:{value}" for kind, value in about.items()]
            yield (
                {"prompt_id": c["id"], "prompt": c["messages"], "rubrics": rubric, "example_tags": tags},
                c["responses"],
            )


def _store(project: Project, kind: Kind, rows: list[dict[str, Any]], target: importing.Target | None = None) -> None:
    file = Contents("demo", kind)
    for number, row in enumerate(rows, 1):
        for record in PARSERS[kind](row, Place("demo", "record", number)):
            file.add(record)
    importing.store(project, file, target or importing.Target(), importing.Summary("demo", kind))
