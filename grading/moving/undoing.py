"""Undoing the import of a project's file."""

from django.db import transaction

from grading.moving import tables
from grading.moving.reading import WORK
from grading.moving.tables import TABLES
from reviews import models as m
from reviews.core import bulk, deleting
from reviews.core.display import counted
from reviews.datasets import detached, hidden_lines, ledger
from reviews.exchange import undoing
from reviews.people import members


def resting_on(entry: m.Import) -> list[str]:
    """All that was added since, in words."""
    found = []
    for table in TABLES:
        if table.model in WORK:
            # An earlier release knew fewer tables.
            last = entry.last_ids.get(tables.owner_of_ids(table.model)._meta.label, 0)
            if later := table.rows(entry.project).filter(pk__gt=last).count():
                found.append(f"{counted(later, WORK[table.model])} since")
    if done := entry.project.tasks.filter(finished__gt=entry.created).count():
        found.append(f"{counted(done, 'task')} done since")
    return found


@transaction.atomic
def undo(entry: m.Import, *, actor: m.User | None = None) -> None:
    """Only the members who have an address stay."""
    project = entry.project
    project.bump_revision()
    m.Rater.bump_revision(bulk.ids_of(project.raters.all()))
    entry.refresh_from_db()
    undoing.check(entry, resting_on(entry))
    undoing.mark_undone(entry, actor)
    ledger.restore(entry.overwritten.all())
    vacant = bulk.ids_of(members.vacant(project), "user")
    deleting.purge(members.vacant(project))
    m.User.objects.filter(pk__among=vacant).delete()
    hidden_lines.delete_at_once(hidden_lines.of(project))
    deleting.purge(detached.of(project))
    for table in reversed(TABLES):
        if table.model not in (m.Rater, m.Membership, m.AuditEvent, m.Import):
            deleting.purge(table.rows(project))
    deleting.purge(project.raters.filter(member=None))
    deleting.purge(project.audit_events.filter(subject="margin", actor=None))
    project.raters.update(source=None)
    deleting.purge(project.imports.filter(has_moved=True))
