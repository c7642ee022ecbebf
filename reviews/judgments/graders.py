"""Which grader is meant."""

from collections import defaultdict
from collections.abc import Iterable

from django.db import transaction

from reviews import judgments
from reviews.core.errors import UserError
from reviews.datasets import names
from reviews.models import PHYSICIANS, Project, Rater, Run, User
from reviews.people import audit


def named(project: Project, name: str) -> Rater:
    """`name` is its newest version, and `name@2` a particular one."""
    known = list(project.raters.graders())
    return names.only(names.newest(known, name), "grader", name, known)


def meant(project: Project, name: str | None = None) -> Rater | None:
    """On every page: the one that the address names, or else the project's. Until it has one, that is the baseline."""
    if name:
        return named(project, name)
    return project.grader or project.raters.with_verdicts().without_repeats().last()


def meant_by_script(project: Project, name: str | None, among: Iterable[Rater]) -> Rater | None:
    """In a command or the API, a name that can be only one thing means that thing. The baseline is a last resort."""
    fitting = (
        [] if name else names.newest(grader for grader in among if not (grader.repeat_of_id or grader.is_archived))
    )
    fitting = [grader for grader in fitting if not grader.is_baseline] or fitting
    return fitting[0] if len(fitting) == 1 else meant(project, name)


def scorer(project: Project, name: str | None = None) -> Rater | None:
    """For scores, the physicians stand where a grader can: by that name, or by default until there is a grader."""
    if is_physicians(project, name):
        return Rater.all_physicians(project)
    return meant(project, name) or _physicians_if_any(project)


def scorer_by_script(project: Project, name: str | None, among: Iterable[Rater]) -> Rater | None:
    if is_physicians(project, name):
        return Rater.all_physicians(project)
    return meant_by_script(project, name, among) or _physicians_if_any(project)


def _physicians_if_any(project: Project) -> Rater | None:
    return Rater.all_physicians(project) if project.studies.exists() or judgments.has_labels(project) else None


def is_physicians(project: Project, name: str | None) -> bool:
    return (name or "").casefold() == PHYSICIANS and not project.raters.graders().filter(name=name).exists()


def required_by_script(project: Project, name: str | None) -> Rater:
    grader = meant_by_script(project, name, project.raters.with_verdicts() or project.raters.graders())
    if grader is None:
        raise UserError("No grader has given a verdict yet.")
    return grader


def independent(project: Project) -> list[Rater]:
    """Those whose agreeing with each other says something, each in one version."""
    own_verdicts = project.raters.with_verdicts().without_repeats()
    versions = defaultdict(list)
    for grader in own_verdicts.exclude(method__in=[Rater.Method.PANEL, Rater.Method.BASELINE]):
        versions[grader.name].append(grader)
    return [_main_version(project, own) for own in versions.values()]


def _main_version(project: Project, versions: list[Rater]) -> Rater:
    """The project's, or else the one with the most verdicts, so that a barely used one hides nothing."""
    contenders = [one for one in versions if one.pk == project.grader_id] or versions
    limit = 1000  # a version may have millions of verdicts, so they are counted only as far as it takes
    while len(contenders) > 1:
        counts = {one: judgments.verdicts(one)[:limit].count() for one in contenders}
        if max(counts.values()) < limit:
            return max(contenders, key=lambda one: (counts[one], one.version))
        contenders, limit = [one for one in contenders if counts[one] == limit], 10 * limit
    return contenders[0]


def on_run(run: Run) -> list[Rater]:
    """Those that have given verdicts on it."""
    is_on_run = judgments.is_on_run(run)
    graders = run.project.raters.graders().listed().without_repeats()
    return [grader for grader in graders if judgments.verdicts(grader).filter(is_on_run).exists()]


@transaction.atomic
def choose(grader: Rater, *, actor: User) -> None:
    project = grader.project
    project.bump_revision()
    Project.objects.filter(pk=project.pk).update(grader=grader)
    Rater.objects.filter(pk=grader.pk).update(is_unproven=False)
    audit.record(project, actor, f"Made {grader.exact} the project's grader")


def choose_if_first(grader: Rater) -> None:
    """The first grader to give verdicts is the project's, until an admin chooses another."""
    if not grader.is_baseline:
        Project.objects.filter(pk=grader.project_id, grader=None).update(grader=grader)


def choose_again(project: Project) -> None:
    """After the project's grader has gone or has lost its verdicts, the first of the others takes its place."""
    fitting = project.raters.with_verdicts().without_repeats().exclude(method=Rater.Method.BASELINE)
    Project.objects.filter(pk=project.pk).exclude(grader__in=project.raters.with_verdicts()).update(
        grader=fitting.first()
    )
