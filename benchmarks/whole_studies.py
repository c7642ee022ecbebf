"""A check on `studies`: the same simulated raters, through a site's own plan, queue, saves and stopping.

python -m benchmarks.whole_studies [--studies 8] [--difference 0.03]
"""

import argparse
import json
import os
import statistics
import tempfile
from dataclasses import replace
from io import StringIO
from pathlib import Path

import django

FOLDER = tempfile.TemporaryDirectory(prefix="healthbench-")
os.environ |= {
    "DJANGO_SETTINGS_MODULE": "healthbench_web.settings",
    "HEALTHBENCH_DATA_DIR": FOLDER.name,
    "DATABASE_URL": "",
}
django.setup()

import numpy as np  # noqa: E402
from django.core.management import call_command  # noqa: E402

from benchmarks import studies  # noqa: E402
from benchmarks.studies import CONSENSUS_EACH, LABEL_SECONDS, READING_SECONDS, Sample  # noqa: E402
from grading import stopping  # noqa: E402
from reviews.datasets import names  # noqa: E402
from reviews.models import Assignment, Membership, Study  # noqa: E402
from reviews.studies import actions, designs, opening, progress, queue  # noqa: E402

BUDGET_HOURS, RESPONSES, SPECIFIC_EACH = 20, 500, 9


def _run_file(sample: Sample) -> Path:
    """Each rubric has its consensus criteria first, and then some that the study must not ask."""
    examples = []
    for number, verdicts in enumerate(sample.verdicts.reshape(-1, CONSENSUS_EACH).tolist()):
        shared = [
            {"criterion": f"Shared {n}.", "tags": [f"cluster:hedging_any_c{n}"], "criteria_met": bool(met)}
            for n, met in enumerate(verdicts)
        ]
        own = [{"criterion": f"Own {number}.{n}.", "tags": [], "criteria_met": True} for n in range(SPECIFIC_EACH)]
        examples.append(
            {
                "prompt_id": f"{number:05}",
                "completion_id": str(number),
                "prompt": [{"role": "user", "content": f"Simulated question {number}?"}],
                "completion": [{"role": "assistant", "content": "A simulated answer."}],
                "rubric_items": [line | {"points": 5} for line in shared + own],
            }
        )
    path = Path(FOLDER.name) / "run_allresults.json"
    path.write_text(json.dumps({"metadata": {"example_level_metadata": examples}}))
    return path


def _grade_next(member: Membership, levels: np.ndarray) -> None:
    assignment = queue.take(member)
    assert isinstance(assignment, Assignment)
    items = assignment.case.items().order_by("criterion__text").values_list("pk", flat=True)
    own = levels[int(assignment.response.completion_id)]
    answers = [actions.Answer(item=item, outcome=int(level)) for item, level in zip(items, own, strict=True)]
    seconds = READING_SECONDS + LABEL_SECONDS * len(answers)
    actions.apply(
        member,
        actions.Action(id="a", assignment=assignment.pk, kind="submit", answers=answers, seconds=seconds),
        compare=False,
    )


def run(slug: str, sample: Sample) -> tuple[Study, int]:
    """The study once it has stopped, and where `studies` stops on the same labels in the same order."""
    quietly = {"project": slug, "stdout": StringIO(), "stderr": StringIO()}
    call_command("import_data", _run_file(sample), grader="g", **quietly)
    for number in range(2):
        call_command("add_member", f"simulated-{number}@example.test", role="physician", **quietly)
    project = names.project(slug)
    plan = designs.plan_for(project, {"question": "trust", "budget_hours": BUDGET_HOURS, "seed": 1})
    study, levels = opening.open_study(project, plan), sample.labels.level.reshape(2, -1, CONSENSUS_EACH)
    while study.is_open:
        for member, own in zip(project.members.filter(grades=True).order_by("pk"), levels, strict=True):
            _grade_next(member, own)
        study = Study.objects.get(pk=study.pk)
        stopping.check(study)
    order = [int(name) for name in study.cases.order_by("position").values_list("response__completion_id", flat=True)]
    labels = replace(sample.labels, level=levels[:, order].ravel())
    reordered = sample._replace(labels=labels, verdicts=sample.verdicts.reshape(-1, CONSENSUS_EACH)[order].ravel())
    return study, min(studies.run_until_settled(reordered)[1], studies.affordable(BUDGET_HOURS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=8)
    parser.add_argument("--difference", type=float, default=0.03)
    options = parser.parse_args()
    world, rng = studies.world_at(options.difference), np.random.default_rng(10)
    ended = [run(f"study-{number}", Sample.of(world, rng, RESPONSES)) for number in range(options.studies)]
    on_site = statistics.mean(len(progress.completed(study)) for study, _ in ended)
    in_arrays = statistics.mean(size for _, size in ended)
    print(f"{sum(study.ending == Study.Ending.SETTLED for study, _ in ended)} of {len(ended)} were settled")
    print(f"Responses: {on_site:.0f} on the site, and {in_arrays:.0f} by `studies` on the same labels")


if __name__ == "__main__":
    main()
