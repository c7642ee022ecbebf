"""Physicians judge encounters. They are shown every option and nobody's choice, so they cannot tell the model's."""

import random
from typing import Any

from django.db import transaction

from grading.trials import knowledge, protocols
from grading.trials.models import Adjudication, Encounter, Trial
from reviews.core.display import counted
from reviews.datasets import conversations
from reviews.models import CurationTask, User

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
def send(trial: Trial, limit: int, *, actor: User | None = None) -> int:
    """A random part of those waiting, in random order, so that a case's place in the queue tells nothing."""
    trial.check_is_live()
    trial.project.bump_revision()
    trial.bump_revision()
    ids = waiting(trial)
    chosen = random.sample(ids, min(limit, len(ids)))
    # A task belongs to a conversation. This one has no text, so patient data stays out of the project's lists.
    holder, _created = trial.project.conversations.get_or_create(
        prompt_id=f"trial-{trial.pk}", defaults={"messages": [], "language": ""}
    )
    for pk in chosen:
        task = conversations.add_task(KIND, holder, nonce=random.getrandbits(48), patient_data=True)
        Adjudication.objects.create(encounter_id=pk, task=task)
    trial.log_change(actor, f"Sent {counted(len(chosen), 'encounter')} to physicians")
    return len(chosen)


def open_record(encounter: Encounter, *, actor: User) -> dict[str, Any]:
    encounter.trial.accesses.create(user=actor, action=f"Opened encounter {encounter.key[:8]} to adjudicate it")
    plan = protocols.plan_of(protocols.in_force(encounter.trial))
    return {"patient": knowledge.age_and_sex(encounter), "known": knowledge.before_decision(encounter, plan)}


def decide(task: CurationTask, appropriate: list[str], reason: str) -> None:
    task.adjudication.encounter.trial.bump_revision()
    Adjudication.objects.filter(task=task).update(appropriate=appropriate, reason=reason)
