"""What has stalled in a project's trials, for its overview."""

from collections.abc import Iterator

from grading.llm import servers
from grading.rendering import links
from grading.rendering.document import Link
from grading.reports.waiting import Button, Step
from grading.trials import protocols, recommending
from grading.trials.models import Encounter, Trial
from reviews.core.display import counted


def in_trial(trial: Trial) -> Iterator[Step]:
    if trial.is_retrospective or trial.is_copy or not trial.protocols.exclude(locked=None).exists():
        return
    link = Link("Open the trial", links.to(trial.project, "trial", trial.pk))
    model = protocols.plan_of(protocols.in_force(trial)).model
    waits = trial.encounters.filter(state=Encounter.State.WAITING).exclude(time=None)
    if model and model.base_url not in servers.approved() and (count := waits.count()):
        text = "Its model's server is not approved for patient data. That takes the site's operator."
        yield Step(f"“{trial}”: {counted(count, 'encounter waits,encounters wait')}", text, link)
    if count := recommending.unanswered(trial).count():
        button = Button("Retry", links.to(trial.project, "trial-ask-again", trial.pk), "again")
        text = "The model was asked about them in vain."
        yield Step(f"“{trial}”: {counted(count, 'encounter')} without a recommendation", text, link, buttons=[button])
