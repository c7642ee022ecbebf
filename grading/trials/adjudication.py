"""Physicians judge encounters. They are shown every option and nobody's choice, so they cannot tell the model's."""

import random
from typing import Any

from django import forms
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from grading.trials import knowledge, protocols
from grading.trials.models import Adjudication, Encounter, Trial
from reviews.models import Membership
from reviews.tasks import queue
from reviews.tasks.base import Prose, TaskForm
from reviews.tasks.kinds import KINDS

KIND = "trial-encounter"


def waiting(trial: Trial) -> list[int]:
    """Every discordant encounter, and the protocol's share of the others, drawn by their pseudonyms."""
    share = protocols.plan_of(protocols.in_force(trial)).concordant_share
    decided = trial.encounters.filter(state=Encounter.State.ANSWERED, adjudication=None).exclude(clinician_decision="")
    rows = decided.values_list("pk", "key", "clinician_decision", "model_decision")
    return (
        [] if trial.is_retrospective else [pk for pk, key, a, b in rows if a != b or int(key[:8], 16) < share * 16**8]
    )


@transaction.atomic
def send(trial: Trial, limit: int) -> int:
    """A random part of those waiting, in random order, so that a case's place in the queue tells nothing."""
    trial.touch()
    ids = waiting(trial)
    chosen = random.sample(ids, min(limit, len(ids)))
    # A task belongs to a conversation. This one has no text, so patient data stays out of the project's lists.
    holder, _created = trial.project.conversations.get_or_create(
        prompt_id=f"trial-{trial.pk}", defaults={"messages": [], "language": ""}
    )
    for pk in chosen:
        task = queue.add(KIND, holder, nonce=random.getrandbits(48), patient_data=True)
        Adjudication.objects.create(encounter_id=pk, task=task)
    return len(chosen)


class AdjudicationForm(TaskForm):
    title = _("Which options were appropriate?")
    guidance = _(
        "This is what was known at the time of a real decision. Tick every option that "
        "would have been appropriate then."
    )
    material = "trials/record.html"

    def prepare(self) -> None:
        self.encounter = self.task.adjudication.encounter
        self.plan = protocols.plan_of(protocols.in_force(self.encounter.trial))
        options = [(option, option) for option in self.plan.options]
        self.fields["appropriate"] = forms.MultipleChoiceField(
            label=self.plan.decision, choices=options, widget=forms.CheckboxSelectMultiple
        )
        self.fields["reason"] = Prose(label=_("Your reason"), rows=3)

    def record(self) -> dict[str, Any]:
        """Called as the page is drawn, which only the task's holder can bring about."""
        user = self.task.holder.member.user if self.task.holder else None
        self.encounter.trial.accesses.create(
            user=user, action=f"Opened encounter {self.encounter.key[:8]} to adjudicate it"
        )
        return {
            "patient": knowledge.age_and_sex(self.encounter),
            "known": knowledge.before_decision(self.encounter, self.plan),
        }

    def finish(self, member: Membership) -> dict[str, Any]:
        Adjudication.objects.filter(task=self.task).update(**self.cleaned_data)
        self.encounter.trial.touch()
        return {}


KINDS[KIND] = AdjudicationForm
