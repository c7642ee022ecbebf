from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading import stopping
from grading.analysis.disputes import count_by_kind
from grading.housekeeping.kinds import StudyKeeper
from grading.rendering import html, links
from grading.rendering.document import Link
from grading.reports import waiting
from grading.reports.studies import forecast, result
from grading.reports.waiting import Step
from healthbench_web.forms.base import posted, posted_id, pressed, reposted
from healthbench_web.forms.planning import QUESTIONS, QuestionFilters, StudyForm
from healthbench_web.forms.studies import DisputesForm, ReviseForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views import roster
from healthbench_web.views.shortcuts import download, go_back, go_to
from reviews import judgments
from reviews.core.display import counted
from reviews.exchange.files import sheets
from reviews.models import Project, Study, StudyQuestion
from reviews.people import access
from reviews.studies import adjudication, ending, flags, leases, opening, progress, revising, rounds


def study_list(request: ProjectRequest) -> HttpResponse:
    studies = request.project.studies.listed().order_by("-is_open", "-pk")
    return render(request, "studies/list.html", {"studies": [(study, progress.of_study(study)) for study in studies]})


def new_study(request: ProjectRequest) -> HttpResponse:
    """The form, then a review of what it would cost and settle, and only then the study."""
    project, question = request.project, QuestionFilters(request.GET, request.project).cleaned_data["question"]
    form = StudyForm(request, question)
    if form.is_valid() and not pressed(request, "change"):
        with form.catching_errors():
            if pressed(request, "confirmed"):
                study = opening.open_study(project, form.plan(), actor=request.user)
                return go_to(
                    request, "study", study.pk, say="The study is open. Physicians get its responses when they sign in."
                )
            document = forecast.report(project, form.plan())
            context = {"document": document, "blocks": html.prepare(document.blocks, html.View())}
            return render(request, "studies/review.html", context | {"fields": reposted(request), "asked": question})
    return render(request, "studies/new.html", {"form": form, "questions": QUESTIONS, "lack": _lack(project, question)})


def _lack(project: Project, question: str) -> Step | None:
    """What the project needs before it can ask this."""
    runs = project.runs.scored().count()
    if not project.runs.exists():
        return Step("There are no responses yet", "", Link("Import", links.to(project, "data")))
    if question == StudyQuestion.TRUST and not project.raters.with_verdicts().exists():
        return Step("No grader has given a verdict yet", "", Link("Start a grader", links.to(project, "graders")))
    if runs < {StudyQuestion.BETTER.value: 2, StudyQuestion.SCORE.value: 1}.get(question, 0):
        text = f"The project has {counted(runs, 'run')} with rubrics or a checklist."
        return Step("This question needs another run", text, Link("Import one", links.to(project, "data")))
    return None


def study_page(request: ProjectRequest, study_id: int) -> HttpResponse:
    project = request.project
    study = get_object_or_404(project.studies, pk=study_id)
    leases.release_expired()
    stopping.check(study)
    context = {
        "study": study,
        "progress": progress.of_study(study),
        "stalls": list(waiting.in_study(request.member, study)),
        "lacks_physicians": study.is_open and not project.members.filter(grades=True, is_active=True).exists(),
    }
    if study.question:
        found = result.in_full(study)
        context |= {
            "answer": html.prepare([found.answer], html.View()),
            "is_final": found.is_final,
            "completed": len(progress.completed(study)),
            "unit": revising.unit_of(study),
            "hours": progress.seconds_spent(study) / 3600,
            "lack": None if study.is_open else ending.what_it_lacks(study),
        }
    return render(request, "studies/study.html", context | roster.context(request, study))


def revise(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    form = ReviseForm(request, study)
    if form.is_valid():
        with form.catching_errors():
            given = form.cleaned_data
            if "size" in given:  # first and by itself, since it may be refused and may have much to read
                revising.resize(study, given["size"], given.get("per_response", study.per_response), actor=request.user)
            with transaction.atomic():
                StudyKeeper(study, request.member).rename(given["name"])
                revising.set_instructions(study, given["instructions"], actor=request.user)
                revising.set_due(study, given["due"], actor=request.user)
                if study.question:
                    revising.set_budget(study, given["budget_hours"], actor=request.user)
                    ending.resume_if_able(study, actor=request.user)
            return go_to(request, "study", study.pk, say="The study is saved.")
    return render(request, "studies/revise.html", {"study": study, "form": form})


@require_POST
def set_open(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    ending.set_open(study, is_open=posted(request, "open") == "yes", actor=request.user)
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
    form.show_counts(count_by_kind(project))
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
