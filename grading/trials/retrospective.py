"""A trial that ran elsewhere, brought as one sheet."""

from collections.abc import Sequence
from typing import IO

from django.db import transaction

from grading.engine import config
from grading.trials import intake, protocols
from grading.trials.models import Trial
from grading.trials.protocols import Plan
from healthbench_web.accounts.models import User
from reviews.errors import Refusal
from reviews.models import Project


@transaction.atomic
def import_sheet(
    project: Project,
    name: str,
    stream: IO[bytes],
    file_name: str,
    *,
    outcomes: Sequence[str],
    covariates: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    options: Sequence[str] = (),
    window_days: float = 0,
    by: User | None = None,
) -> tuple[Trial, int]:
    """Returns the trial and the sheet's number of rows. Importing it with other columns is an amendment."""
    settings = {
        "outcomes": [{"name": outcome, "window_days": window_days} for outcome in outcomes],
        "covariates": covariates,
        "subgroups": subgroups,
        "options": options,
        "is_ordered": bool(options),
    }
    trial = project.trials.filter(name=name.strip()).first()
    if trial is None:
        trial = protocols.lock(protocols.create(project, name, settings, is_retrospective=True)).trial
    elif not trial.is_retrospective:
        raise Refusal(f"“{trial}” is run here. Send its data on its own page, or name another trial.")
    elif config.build(Plan, settings) != protocols.plan_of(protocols.in_force(trial)):
        protocols.lock(protocols.draft(trial, settings, "Imported again with other columns."))
    rows = intake.receive(trial, stream, file_name, by=by, route="import")
    if not rows:
        raise Refusal(f"{file_name} holds no records.")
    return trial, rows
