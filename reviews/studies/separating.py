"""An import that is set aside has its responses and verdicts moved to archived runs and graders, and back."""

import itertools
from collections import defaultdict
from typing import Any, NamedTuple

from django.db import IntegrityError, connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from reviews.core import bulk, deleting
from reviews.core.errors import UserError
from reviews.curation import withdrawing
from reviews.datasets import responses
from reviews.exchange import resting
from reviews.judgments import graders
from reviews.models import Entry, Import, Judgment, Project, Rater, Response, Run, SetAside

MARK = " (set aside)"
Holder = Run | Rater


class Extent(NamedTuple):
    """What setting an import aside moves."""

    # The ids of responses by their run's, and those of verdicts by their grader's.
    responses: dict[int, list[int]]
    verdicts: dict[int, list[int]]
    # The ids of the runs that have any of these.
    runs: set[int]

    @classmethod
    def of(cls, entry: Import) -> "Extent":
        moving = _grouped(Response.objects.filter(pk__among=_responses(entry, _unanswered(entry))), "run")
        verdicts = Judgment.objects.filter(pk__among=_verdicts(entry))
        return cls(moving, _grouped(verdicts, "rater"), moving.keys() | _runs_of(verdicts))


def _grouped(rows: QuerySet[Any], holder: str) -> dict[int, list[int]]:
    found = defaultdict(list)
    for key, pk in rows.values_list(holder, "pk"):
        found[key].append(pk)
    return found


def _runs_of(verdicts: QuerySet[Judgment]) -> set[int]:
    return bulk.ids_of(verdicts.distinct(), "item__response__run")


def _unanswered(entry: Import) -> QuerySet[Entry]:
    """The rubrics that came along with a run are seldom what was wrong with it."""
    answered = Response.objects.filter(source=entry).values("conversation")
    return Entry.objects.filter(source=entry).exclude(conversation__in=answered)


def separate(made: SetAside, extent: Extent) -> None:
    """Inside a transaction that holds the project's lock. Doing it again moves only what has come back since."""
    project = made.project
    assert made.imported
    _hold_graders(project)
    raters = project.raters.filter(pk__in=extent.verdicts, set_aside=None)
    whole = [grader for grader in raters if not _split(made, grader, extent.verdicts[grader.pk])]
    hold_physicians(project)
    runs = project.runs.filter(pk__in=extent.responses, set_aside=None)
    whole_runs = [run for run in runs if not _split(made, run, extent.responses[run.pk])]
    holders: list[Run | Rater] = [*whole, *whole_runs]
    for holder in holders:  # it goes itself, and leaves its name for the right file
        _siblings(holder).filter(pk=holder.pk).update(**_marks(made, holder))
    unanswered = _unanswered(made.imported)
    for name in set(unanswered.values_list("dataset__name", flat=True)):
        own = bulk.ids_of(unanswered.filter(dataset__name=name), "conversation")
        withdrawing.take_out(project, name, own, f"Its import was set aside: {made.reason}", made)
    if chosen := Project.objects.filter(pk=project.pk, grader__set_aside=made).values_list("grader", flat=True).first():
        SetAside.objects.filter(pk=made.pk).update(grader=chosen)
    _after_moving(project, extent.runs)


def rejoin(one: SetAside) -> None:
    project = one.project
    _hold_graders(project)
    runs, raters = project.runs.filter(set_aside=one), project.raters.filter(set_aside=one)
    changed = bulk.ids_of(runs) | bulk.ids_of(runs, "split_from")
    changed |= _runs_of(Judgment.objects.filter(rater__in=bulk.ids_of(raters)))
    for grader in raters:
        _move_back(grader)
    hold_physicians(project)
    for run in runs:
        _move_back(run)
    for holder in [*runs, *raters]:
        _bring_back(holder)
    withdrawing.bring_back(project, one.withdrawals.all())
    if one.grader_id:
        Project.objects.filter(pk=project.pk).update(grader=one.grader_id)
    _after_moving(project, changed)


def _hold_graders(project: Project) -> None:
    Rater.bump_revision(bulk.ids_of(project.raters.graders()))


def hold_physicians(project: Project) -> None:
    """Their submissions wait from here on, so that none slips past. So verdicts, which are many, are moved first."""
    if connection.vendor == "postgresql":
        connection.check_constraints()  # on what has been moved, which would otherwise be left to the commit
    Rater.bump_revision(bulk.ids_of(project.raters.physicians()))


def _after_moving(project: Project, run_ids: set[int]) -> None:
    Run.bump_revision(run_ids)
    graders.choose_again(project)


def _responses(entry: Import, entries: QuerySet[Entry]) -> set[int]:
    """Those that it brought or gave their text, those that answer these entries of it, and their carried copies."""
    answers_one = Exists(
        entries.filter(dataset__name=OuterRef("run__dataset__name"), conversation=OuterRef("conversation"))
    )
    ids = bulk.ids_of(Response.objects.filter(source=entry)) | resting.given_text(entry)
    if entries.exists():
        ids |= bulk.ids_of(Response.objects.filter(answers_one, run__project=entry.project_id))
    return responses.with_copies(ids)


def _verdicts(entry: Import) -> set[int]:
    """Its own, and their copies in carried runs."""
    own = Judgment.objects.filter(source=entry, rater__kind=Rater.Kind.GRADER)
    on_responses = bulk.ids_of(own, "item__response")
    copies = responses.with_copies(on_responses) - on_responses
    copied = Judgment.objects.filter(item__response__among=copies, rater__in=own.values("rater"), source=None)
    identity = "rater", "item__response__completion_id", "item__criterion"
    originals = set(own.values_list(*identity)) if copies else set()
    return bulk.ids_of(own) | {pk for pk, *which in copied.values_list("pk", *identity) if tuple(which) in originals}


def _marks(made: SetAside, holder: Holder) -> dict[str, Any]:
    return {"name": _marked_name(holder), "set_aside": made, "is_archived": True}


def _split(made: SetAside, holder: Holder, part: list[int]) -> bool:
    """A twin takes the part, unless that is all it has. Returns whether one did."""
    if _rows(holder)[: len(part) + 1].count() == len(part):
        return False
    marks = _marks(made, holder)
    shared = ("dataset_id", "family", "price") if isinstance(holder, Run) else ("kind", "version")
    twin = _siblings(holder).create(
        project_id=holder.project_id, split_from=holder, **marks, **{name: getattr(holder, name) for name in shared}
    )
    _move(_rows(holder).model.objects.filter(pk__among=part), twin)
    return True


def _move_back(holder: Holder) -> None:
    """What a twin has taken."""
    if holder.split_from_id is None:
        return
    origin = _siblings(holder).get(pk=holder.split_from_id)
    try:
        with transaction.atomic():
            _move(_rows(holder), origin)
    except IntegrityError:
        raise UserError(f"“{origin}” has since been given others in their place. Undo that import first.") from None


def _bring_back(holder: Holder) -> None:
    siblings = _siblings(holder)
    if holder.split_from_id is None:
        name = holder.name.rpartition(MARK)[0] or holder.name
        free = holder.name if siblings.filter(name=name).exists() else name
        siblings.filter(pk=holder.pk).update(name=free, set_aside=None, is_archived=False)
    else:
        deleting.purge(siblings.filter(pk=holder.pk))


def _marked_name(holder: Holder) -> str:
    marked = (f"{holder.name[:80]}{MARK}{f' {n}' if n > 1 else ''}" for n in itertools.count(1))
    return next(name for name in marked if not _siblings(holder).filter(name=name).exists())


def _siblings(holder: Holder) -> QuerySet[Any]:
    return type(holder).objects.filter(project=holder.project_id)


def _rows(holder: Holder) -> QuerySet[Any]:
    return holder.responses.all() if isinstance(holder, Run) else holder.judgments.all()


def _move(rows: QuerySet[Any], to: Holder) -> None:
    rows.update(**{"run" if isinstance(to, Run) else "rater": to})
