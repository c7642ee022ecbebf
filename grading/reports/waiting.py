"""Whatever has stalled in a project, each with its cause and the button that mends it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from django.db.models import Count

from grading.jobs import control
from grading.models import Job
from grading.rendering import links
from grading.rendering.document import Link
from grading.rendering.links import Url
from reviews.core import languages
from reviews.core.display import counted, cut_to
from reviews.curation import library, stalled_tasks
from reviews.datasets import conversations
from reviews.models import Enrolment, Membership, Study
from reviews.people import access, members
from reviews.people.access import Right
from reviews.people.staffing import Cause, Stall
from reviews.studies import adjudication, roster, stalls

MAX_OF_A_KIND = 3


class Button(NamedTuple):
    """One that acts at once."""

    words: str
    url: Url
    name: str
    value: str = ""


class Step(NamedTuple):
    title: str
    text: str
    # None if it takes an admin, or if its buttons are the whole way on.
    link: Link | None
    is_done: bool = False
    buttons: Sequence[Button] = ()


def for_admin(member: Membership, words: str, page: str, *args: int) -> Link | None:
    return Link(words, links.to(member.project, page, *args)) if access.allows(member, Right.ADMINISTER) else None


def everything(member: Membership) -> Iterator[Step]:
    yield from _withheld(member)
    yield from _stopped_jobs(member)
    yield from _failures(member)
    yield from _vacancies(member)
    for study in member.project.studies.filter(is_open=True).order_by("pk"):
        yield from in_study(member, study)
        yield from _out_of_hours(member, study)
    yield from _closed_studies(member)
    yield from _turned_away(member)
    yield from _undecided(member)
    yield from _tasks(member)


def _withheld(member: Membership) -> Iterator[Step]:
    if count := conversations.withheld(member.project).distinct().count():
        title = f"{counted(count, 'conversation is,conversations are')} withheld for patient details"
        yield Step(
            title, "Nobody is shown it until an admin erases or releases it.", for_admin(member, "Decide", "flags")
        )


def _stopped_jobs(member: Membership) -> Iterator[Step]:
    """A refused import has nothing to resume, and told its sender why."""
    unfinished = [Job.State.PAUSED, Job.State.FAILED, Job.State.RUNNING]
    jobs = control.visible_to(member).filter(state__in=unfinished).exclude(kind="import").defer("exchanges")
    stopped = [job for job in jobs.order_by("-pk") if not job.is_moving]
    for job in stopped[:MAX_OF_A_KIND]:
        why = cut_to(job.message, 200) or "The command that ran it has gone."
        yield Step(f"Stopped: {job.title}", why, Link("Resume or cancel", links.to(member.project, "job", job.pk)))
    if rest := len(stopped[MAX_OF_A_KIND:]):
        link = Link("See them", links.to(member.project, "jobs"))
        yield Step(f"{counted(rest, 'earlier job')} stopped too", "", link)


def _failures(member: Membership) -> Iterator[Step]:
    jobs = control.visible_to(member).filter(state=Job.State.DONE, missing__gt=0, is_retried=False, is_left=False)
    missing = ((job, count) for job in jobs.defer("exchanges").order_by("-pk") if (count := control.retriable(job)))
    for job, count in islice(missing, MAX_OF_A_KIND):
        causes = ", ".join(reason for reason, _ in job.failure_counts()[:3])
        steer = links.to(member.project, "control-job", job.pk)
        buttons = [Button(f"Retry {count:,}", steer, "retry"), Button("Leave them", steer, "leave")]
        link = Link("See what failed", links.to(member.project, "job", job.pk))
        yield Step(f"{count:,} failed: {job.title}", f"{causes}.", link, buttons=buttons)


def _vacancies(member: Membership) -> Iterator[Step]:
    if not member.project.studies.filter(is_open=True, cases__open_slots__gt=0).exists():
        return
    if count := members.vacant(member.project).filter(is_active=True).count():
        title = f"{counted(count, 'physician has,physicians have')} no address here"
        text = "They came in the project's file. Give each an address to let them go on, or remove them."
        yield Step(title, text, for_admin(member, "Open the members", "members"))


def in_study(member: Membership, study: Study) -> Iterator[Step]:
    free = links.to(member.project, "free-cases", study.pk)
    for stall in stalls.of(study)[: 2 * MAX_OF_A_KIND]:
        text = _cause(stall) or _too_few(study)
        title = f"“{study}” cannot finish: {counted(len(stall.ids), 'response waits,responses wait')}"
        yield Step(title, text, _way_to_physicians(member, stall), buttons=_buttons(stall, free))


def _out_of_hours(member: Membership, study: Study) -> Iterator[Step]:
    has_limits = stalls.able(member.project).exclude(expected_hours=None).exists()
    if has_limits and roster.is_short_handed(study, roster.of(study)):
        text = "Every physician has done the share that was asked of them, and it is not finished."
        yield Step(f"“{study}” needs more hours", text, for_admin(member, "Invite, or ask for more", "members"))


def _cause(stall: Stall) -> str:
    causes = {
        Cause.LANGUAGE: f"Too few physicians read {languages.shown_as(stall.lacking)}.",
        Cause.SPECIALTY: f"Too few physicians have the specialty “{stall.lacking}”.",
        Cause.SKIPPED: "Those who could take them have pressed Skip.",
        Cause.SEEN: "The physicians have seen judgments on them elsewhere, so their labels would not be their own.",
    }
    return causes.get(stall.cause, "")


def _too_few(study: Study) -> str:
    physicians = stalls.able(study.project).count()
    if study.selection == Study.Selection.DISPUTES:
        return "A dispute needs a physician who has had no part in its response, and none is left."
    if study.per_response > physicians:
        return f"It asks for {counted(study.per_response, 'physician')} a response, and the project has {physicians}."
    return "Every physician who could take them has had them already, and none is given a response twice."


def _way_to_physicians(member: Membership, stall: Stall) -> Link | None:
    is_lacking = stall.cause in (Cause.LANGUAGE, Cause.SPECIALTY)
    return for_admin(member, "Change or invite members" if is_lacking else "Invite physicians", "members")


def _buttons(stall: Stall, url: Url) -> list[Button]:
    if stall.cause == Cause.SPECIALTY:
        return [Button("Give them to any specialty", url, "specialty", stall.lacking)]
    return [Button("Offer them again", url, "skipped")] if stall.cause == Cause.SKIPPED else []


def _closed_studies(member: Membership) -> Iterator[Step]:
    project = member.project
    for study in stalls.reopenable(project)[:MAX_OF_A_KIND] if project.set_asides.in_force().exists() else ():
        text = (
            f"Labels on {counted(study.waiting, 'response')} were set aside. Nobody is given them while it is closed."
        )
        button = Button("Open it again", links.to(project, "set-study-open", study.pk), "open", "yes")
        link = Link("Archive it", links.to(project, "manage-study", study.pk))
        yield Step(f"“{study}” is closed", text, link, buttons=[button])


def _turned_away(member: Membership) -> Iterator[Step]:
    project = member.project
    waiting = Enrolment.objects.filter(study__project=project, study__is_open=True, has_passed=False)
    for study, name, count in waiting.values_list("study", "study__name").annotate(n=Count("pk"))[:MAX_OF_A_KIND]:
        text = f"{counted(count, 'physician')} did not pass its qualifying round."
        yield Step(f"“{name}” has turned someone away", text, Link("Decide", links.to(project, "study", study)))


def _undecided(member: Membership) -> Iterator[Step]:
    is_open = member.project.studies.filter(selection=Study.Selection.DISPUTES, is_open=True).exists()
    if is_open and (count := len(adjudication.undecided(member.project))):
        button = Button("Send again", links.to(member.project, "adjudication"), "again")
        title = f"{counted(count, 'dispute is,disputes are')} undecided"
        yield Step(title, "The adjudicator answered “Can't judge”.", None, buttons=[button])


def _tasks(member: Membership) -> Iterator[Step]:
    project = member.project
    free = links.to(project, "free-tasks")
    for stall in stalled_tasks.of(member)[: 2 * MAX_OF_A_KIND]:
        text, buttons = _cause(stall), _buttons(stall, free)
        if stall.cause == Cause.TOO_FEW:
            text = "Each needs one more physician: nobody may check their own work, or vote twice."
            if votes := project.tasks.filter(pk__among=stall.ids, kind=library.KIND).count():
                buttons = [Button(f"Give up on {counted(votes, 'vote')}", free, "votes")]
        title = f"{counted(len(stall.ids), 'task')} can be given to nobody"
        yield Step(title, text, _way_to_physicians(member, stall), buttons=buttons)
    if count := stalled_tasks.idle(member).count():
        text = "Nothing has been written in them for half a day. A draft is lost once a colleague takes its task."
        yield Step(
            f"{counted(count, 'task is,tasks are')} held", text, None, buttons=[Button("Free them", free, "idle")]
        )
