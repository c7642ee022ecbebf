from collections import Counter

from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.housekeeping.kinds import StudyKeeper
from grading.reports import waiting
from healthbench_web.forms.base import posted, posted_id, pressed
from healthbench_web.forms.studies import DisputesForm, ReviseForm, StudyForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views import roster
from healthbench_web.views.shortcuts import download, go_back, go_to
from reviews import judgments
from reviews.core.display import counted
from reviews.exchange.files import sheets
from reviews.models import Study
from reviews.people import access
from reviews.studies import adjudication, flags, leases, opening, progress, revising, rounds


def study_list(request: ProjectRequest) -> HttpResponse:
    studies = request.project.studies.listed().order_by("-is_open", "-pk")
    return render(request, "studies/list.html", {"studies": [(study, progress.of_study(study)) for study in studies]})


def new_study(request: ProjectRequest) -> HttpResponse:
    form = StudyForm(request)
    if form.is_valid():
        with form.catching_errors():
            study = opening.open_study(request.project, form.plan(), actor=request.user)
            is_open = "The study is open. Physicians get its responses when they sign in."
            return go_to(request, "study", study.pk, say=is_open)
    return render(request, "studies/new.html", {"form": form})


def study_page(request: ProjectRequest, study_id: int) -> HttpResponse:
    project = request.project
    study = get_object_or_404(project.studies, pk=study_id)
    leases.release_expired()
    context = {
        "study": study,
        "progress": progress.of_study(study),
        "stalls": list(waiting.in_study(request.member, study)),
        "lacks_physicians": study.is_open and not project.members.filter(grades=True, is_active=True).exists(),
    }
    return render(request, "studies/study.html", context | roster.context(request, study))


def revise(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    form = ReviseForm(request, study)
    if form.is_valid():
        with form.catching_errors(), transaction.atomic():
            given = form.cleaned_data
            StudyKeeper(study, request.member).rename(given["name"])
            revising.set_instructions(study, given["instructions"], actor=request.user)
            if "size" in given:
                revising.resize(study, given["size"], given["per_response"], actor=request.user)
            return go_to(request, "study", study.pk, say="The study is saved.")
    return render(request, "studies/revise.html", {"study": study, "form": form})


@require_POST
def set_open(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    opening.set_open(study, is_open=posted(request, "open") == "yes", actor=request.user)
    return go_to(request, "study", study.pk)


@require_POST
def admit(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    rounds.admit(get_object_or_404(study.enrolments, pk=posted_id(request, "enrolment")), actor=request.user)
    return go_to(request, "study", study.pk)


def hours(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    names = access.physician_names(request.member, request.project)
    rows = ((names[rater], *rest) for rater, *rest in progress.hours(study))
    return download("".join(sheets.write(["physician", "day", "responses", "active_hours"], rows)), "hours", "csv")


def disputes(request: ProjectRequest) -> HttpResponse:
    project, form = request.project, DisputesForm(request)
    if pressed(request, "again"):
        sent = adjudication.send_undecided(project, actor=request.user)
        return go_back(request, say=f"{counted(sent, 'item')} put back in the queue, for another physician.")
    if form.is_valid():
        kinds, limit = form.cleaned_data["kind"], form.cleaned_data["limit"]
        sent = adjudication.send(project, kinds, limit=limit, actor=request.user)
        return go_to(request, "adjudication", say=f"{counted(sent, 'item')} sent to the physicians' queue.")
    adjudication.drop_settled(project)
    form.show_counts(Counter(adjudication.disputes(project).values()))
    study = project.studies.filter(selection=Study.Selection.DISPUTES).first()
    decisions = judgments.adjudications(project)
    context = {
        "form": form,
        "study": study,
        "progress": study and progress.of_study(study),
        "decided": decisions.count(),
        "undecided": len(adjudication.undecided(project)),
        "awaiting": adjudication.awaiting_graders(project),
        "stalls": list(waiting.in_study(request.member, study)) if study else [],
        # Which way they went is on each response's page, where seeing it is recorded.
        "decisions": decisions.select_related("item__criterion").order_by("-pk")[:50],
    }
    return render(request, "studies/adjudication.html", context)


def flag_list(request: ProjectRequest) -> HttpResponse:
    if request.method == "POST":
        flags.resolve(request.project, posted_id(request, "flag"), actor=request.user)
        return go_back(request, "flags", say="The flag is closed.")
    unresolved = flags.unresolved(request.project)
    shown = unresolved.select_related("conversation", "criterion", "rater__member__user").order_by(
        "-is_about_patient", "pk"
    )[:200]
    return render(request, "studies/flags.html", {"flags": shown, "count": unresolved.count()})
