"""Setting labels aside, and taking that back. Nothing is deleted, and every report owns up to it."""

from functools import partial

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from reviews import judgments
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.datasets.reading_first import after_reading
from reviews.exchange import undoing
from reviews.judgments import set_aside
from reviews.models import Assignment, Case, Import, Project, Rater, SetAside, Study, User
from reviews.people import audit
from reviews.studies import leases, separating

State = Assignment.State
Subject = Rater | Study | Import


def named(
    project: Project, physician: str | None, study: str | None, imported: int | None, *, knows_people: bool = True
) -> Subject:
    """For a script, which names one of the three."""
    if [physician, study, imported].count(None) != 2:
        raise UserError("Name one physician, one study or one import.")
    if physician is not None:
        return _physician(project, physician, knows_people)
    if study is None:
        return undoing.named(project, imported)
    studies = list(project.studies.order_by("pk"))
    return names.only([one for one in studies if study in (one.name, str(one.pk))], "study", study, studies)


def _physician(project: Project, name: str, knows_people: bool) -> Rater:
    """By pseudonym or, for someone who may know who they are, by address or by their name in a sheet."""
    typed = name.strip()
    is_meant = Q(name=typed)
    if knows_people:
        is_meant |= Q(member__user__email=typed.lower()) | Q(name_in_sheet__iexact=typed)
    physicians = project.raters.physicians()
    found = list(physicians.filter(is_meant)) if typed else []
    if not found and len(typed) >= 10:  # reports shorten the published physicians' ids
        found = list(physicians.filter(name__startswith=typed))
    if len(found) != 1:
        how_many = "Several physicians go" if found else "No physician goes"
        raise UserError(f"{how_many} by “{name}”. Give the name that reports show for them.", about="physician")
    return found[0]


def put_aside(subject: Subject, reason: str, *, is_lasting: bool = False, actor: User | None = None) -> SetAside:
    """A physician's or a study's labels so far, or all that came with an import or rests on it."""
    with after_reading(subject.project, partial(_extent, subject)) as extent:
        return _put_aside(subject, extent, reason, is_lasting, actor)


def _extent(subject: Subject) -> separating.Extent | None:
    return separating.Extent.of(subject) if isinstance(subject, Import) else None


def _put_aside(
    subject: Subject, extent: separating.Extent | None, reason: str, is_lasting: bool, actor: User | None
) -> SetAside:
    project = subject.project
    if extent is None:
        separating.hold_physicians(project)
    if not reason.strip():
        raise UserError("Say why. Every report will give the reason.", about="reason")
    if isinstance(subject, Import) and project.imports.get(pk=subject.pk).undone:
        raise UserError(f"The import of {subject} has been undone.")
    if isinstance(subject, Import) and subject.project_digest:
        raise UserError("A whole project cannot be set aside. Archive it, or set aside a part of it.")
    if isinstance(subject, Import) and subject.replacement:
        raise UserError(f"Its labels have been replaced by those of {subject.replacement}. Set that aside, or undo it.")
    if earlier := subject.set_asides.in_force().filter(is_lasting=True).first():
        raise UserError(f"Already set aside: {earlier}.")
    lasts = isinstance(subject, Import) or (is_lasting and isinstance(subject, Rater))
    counted_before = None if lasts else _counting(project)
    made = subject.set_asides.create(project=project, reason=reason.strip(), is_lasting=lasts)
    if extent:
        separating.separate(made, extent)
    _apply(project)
    if not lasts and _counting(project) == counted_before:
        raise UserError(f"Nothing was set aside: none of {made} counts at present.")
    audit.record(project, actor, f"Set aside {made}: {made.reason}", target=made)
    return made


@transaction.atomic
def take_back(one: SetAside, *, actor: User | None = None) -> None:
    """Labels that others have given in their place go on counting too."""
    project = one.project
    project.bump_revision()
    if not SetAside.objects.in_force().filter(pk=one.pk).update(ended=timezone.now()):
        return
    separating.rejoin(one)
    for other in project.set_asides.in_force().exclude(imported=None):  # which may cover some of the same
        assert other.imported
        separating.separate(other, separating.Extent.of(other.imported))
    _apply(project)
    audit.record(project, actor, f"Took back the setting aside of {one}")


@transaction.atomic
def take_back_all(subject: Subject, *, actor: User | None = None) -> list[SetAside]:
    in_force = list(subject.set_asides.in_force())
    if not in_force:
        raise UserError(f"Nothing of “{subject}” is set aside.")
    for one in in_force:
        take_back(one, actor=actor)
    return in_force


def cover(assignment: Assignment, project: Project) -> None:
    """For one that has just been submitted, which a screen that was offline may do at any time."""
    lasting = project.set_asides.in_force().filter(is_lasting=True)
    if lasting and Assignment.objects.filter(set_aside.assignments(lasting), pk=assignment.pk).exists():
        leases.release(assignment, State.SET_ASIDE)


def _counting(project: Project) -> int:
    given = Assignment.objects.filter(case__study__project=project, state=State.SUBMITTED)
    return given.count() + judgments.imported_labels(project).count()


def _apply(project: Project) -> None:
    """Give each submission the state that those in force call for, which frees its slot or takes it again."""
    own = Assignment.objects.filter(case__study__project=project)
    finished = own.filter(state__in=[State.SUBMITTED, State.SET_ASIDE])
    covered = bulk.ids_of(finished.filter(set_aside.assignments(project.set_asides.in_force())))
    marked = bulk.ids_of(own.filter(state=State.SET_ASIDE))
    Assignment.objects.filter(pk__among=covered - marked).update(state=State.SET_ASIDE)
    Assignment.objects.filter(pk__among=marked - covered).update(state=State.SUBMITTED)
    leases.recount(Case.objects.filter(pk__in=Assignment.objects.filter(pk__among=covered ^ marked).values("case")))
