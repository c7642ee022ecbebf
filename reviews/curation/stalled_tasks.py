"""Tasks that no present physician can be given, why, and the ways to free them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from reviews.core import bulk
from reviews.core.display import counted
from reviews.core.records import digest
from reviews.curation import library, tasks
from reviews.models import CurationTask, Membership
from reviews.people import access, audit
from reviews.people.staffing import Cause, Stall, lacking

# A task that was begun and then left for this long is shown to the lead.
IDLE = timedelta(hours=12)


def of(viewer: Membership) -> list[Stall]:
    project, stuck = viewer.project, _untakeable(viewer)
    physicians = list(project.members.filter(grades=True, is_active=True)) if stuck else []
    skipped = bulk.ids_of(
        project.tasks.filter(finished=None, skipped_by__in=[member.rater_id for member in physicians])
    )
    groups = defaultdict(list)
    for task in stuck:
        lack = lacking(physicians, task.language, task.specialty, task.params.get("asked", 1))
        groups[(Cause.SKIPPED, "") if task.pk in skipped else lack or (Cause.TOO_FEW, "")].append(task.pk)
    return [Stall(*key, ids) for key, ids in groups.items()]


def _untakeable(viewer: Membership) -> list[CurationTask]:
    """A physician can take only one of several like tasks, such as the votes on a category."""
    is_held = Q(expires__gte=Now(), holder__member__is_active=True, holder__member__grades=True)
    free = tasks.waiting_in_sight_of(viewer).exclude(is_held).order_by("pk")
    left = {task.pk: task for task in free.only("conversation", "kind", "params", "language", "specialty")}
    for member in viewer.project.members.filter(grades=True, is_active=True):
        if not left:
            break
        for pk in list(_one_of_each(member, left)):
            del left[pk]
    return list(left.values())


def _one_of_each(member: Membership, among: dict[int, CurationTask]) -> Iterator[int]:
    taken = set()
    for pk in sorted(bulk.ids_of(tasks.open_to(member).filter(pk__among=among))):
        task = among[pk]
        if (likeness := (task.conversation_id, task.kind, digest(task.params))) not in taken:
            taken.add(likeness)
            yield pk


def idle(viewer: Membership) -> QuerySet[CurationTask]:
    """Those that a physician holds, and has not written in for hours."""
    until = Now() + (tasks.LEASE - IDLE)
    return tasks.waiting_in_sight_of(viewer).filter(expires__gt=Now() + tasks.FIRST_LOOK, expires__lt=until)


@transaction.atomic
def free_idle(*, by: Membership) -> int:
    """Each keeps its draft until a colleague takes it."""
    by.project.bump_revision()
    count = CurationTask.objects.filter(pk__among=bulk.ids_of(idle(by))).update(expires=Now())
    audit.record(by.project, by.user, f"Freed {counted(count, 'task')} that had been left unfinished")
    return count


@transaction.atomic
def offer_again(*, by: Membership) -> int:
    by.project.bump_revision()
    ids = _with_cause(by, Cause.SKIPPED)
    CurationTask.skipped_by.through.objects.filter(curationtask__among=ids).delete()
    audit.record(by.project, by.user, f"Offered {counted(len(ids), 'skipped task')} again")
    return len(ids)


@transaction.atomic
def give_to_any_specialty(specialty: str, *, by: Membership) -> int:
    by.project.bump_revision()
    count = access.tasks(by).filter(finished=None, specialty=specialty).update(specialty="")
    audit.record(by.project, by.user, f"Let any physician do {counted(count, 'task')} in {specialty}")
    return count


@transaction.atomic
def drop_votes(*, by: Membership) -> int:
    """Give up on the votes that nobody is left to cast. Their conversations get no category."""
    by.project.bump_revision()
    votes = by.project.tasks.filter(pk__among=_with_cause(by, Cause.TOO_FEW), kind=library.KIND)
    count = votes.count()
    votes.delete()
    audit.record(by.project, by.user, f"Gave up on {counted(count, 'vote')} that nobody could cast")
    return count


def _with_cause(viewer: Membership, cause: Cause) -> list[int]:
    return [pk for stall in of(viewer) if stall.cause == cause for pk in stall.ids]
