from django.db.models import Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.analysis import workload
from grading.graders import definitions, grading
from grading.graders.config import GraderConfig
from grading.imports import ImportSpec
from grading.jobs import control
from grading.models import Improvement
from grading.rendering import links
from grading.rendering.document import Cell, Link, Table, Term, columns
from grading.reports import improvement
from grading.reports.agreement import answer
from healthbench_web.forms.graders import GradeOptionsForm, GraderForm, PanelForm, settings_in_words
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews import judgments
from reviews.judgments import graders
from reviews.models import Rater


def grader_list(request: ProjectRequest) -> HttpResponse:
    raters = (
        request.project.raters.graders()
        .listed()
        .without_repeats()
        .select_related("grader")
        .order_by("name", "-version")
    )
    spent = dict(raters.values_list("pk").annotate(total=Sum("jobs__cost")))
    rows: list[list[Cell]] = [
        [
            Link(str(rater), links.to(request.project, "grader", rater.pk)),
            Term("", "The project's grader", "plain") if rater.pk == request.project.grader_id else "",
            _what_it_is(rater),
            workload.verdict_count(rater),
            "" if spent[rater.pk] is None else spent[rater.pk],
        ]
        for rater in raters
    ]
    table = Table("graders", "Graders", columns("Grader", "Use", "What it is", "Verdicts|number", "Spent|money"), rows)
    jobs = control.visible_to(request.member).exclude(kind=ImportSpec.KIND).defer("exchanges")
    context = {"graders": table, "jobs": jobs.order_by("-pk")[:5], "has_labels": judgments.has_labels(request.project)}
    return render(request, "graders/list.html", context)


def _what_it_is(rater: Rater) -> str:
    if not rater.is_configured:
        return "Imported verdicts"
    config = rater.grader.config
    ways = [words for name, words in (("grouped", "grouped"), ("batch", "batched")) if config.get(name)]
    ways += ["tuned"] if rater.is_tuned else []
    kind = "A guess from word counts" if rater.is_baseline else config.get("model", "A panel's vote")
    return ", ".join([kind, *ways])


def new_grader(request: ProjectRequest) -> HttpResponse:
    form = GraderForm(request)
    if form.is_valid():
        with form.catching_errors():
            name, settings = form.cleaned_data["name"], form.settings(GraderConfig)
            grader = definitions.define(request.project, name, settings, actor=request.user)
            ready = f"{grader.rater} is ready. Try it on a few items, or start grading."
            return go_to(request, "grader", grader.pk, say=ready)
    return render(request, "graders/new.html", {"form": form})


def new_panel(request: ProjectRequest) -> HttpResponse:
    form = PanelForm(request)
    if form.is_valid():
        with form.catching_errors():
            name, voters, repeats = (form.cleaned_data[key] for key in ("name", "members", "repeats"))
            panel = definitions.define_panel(request.project, name, voters, repeats, actor=request.user)
            return go_to(request, "grader", panel.pk)
    return render(request, "graders/panel.html", {"form": form})


def grader_page(request: ProjectRequest, grader_id: int) -> HttpResponse:
    """With the estimate of the job that the form describes, which starts when the form is posted."""
    rater = get_object_or_404(request.project.raters.graders(), pk=grader_id)
    context: dict[str, object] = {
        "rater": rater,
        "verdicts": workload.verdict_count(rater),
        "standing": lambda: answer.standing(request.project, rater),  # only if the template asks for it
        "jobs": rater.jobs.defer("exchanges").order_by("-pk")[:5],
    }
    if rater.method == Rater.Method.MODEL and not rater.repeat_of_id:
        searches = Improvement.objects.filter(Q(old=rater) | Q(new=rater)).select_related("old", "new", "job")
        context["searches"] = [(one, improvement.badge(one)) for one in searches.order_by("-pk")]
        context["is_improvable"] = not rater.is_archived and judgments.has_labels(request.project)
    if rater.is_configured and not rater.is_baseline:
        form = GradeOptionsForm(request)
        members = [(one, settings_in_words(one.config)) for one in definitions.members(rater.grader)]
        context |= {"form": form, "members": members}
        if form.is_valid():
            with form.catching_errors():
                spec = grading.spec_for(rater.grader, grading.GradeOptions(**form.cleaned_data))
                context["estimate"] = workload.estimate(request.project, spec)
                if request.method == "POST":
                    return go_to(request, "job", control.start(request.project, spec, actor=request.user).pk)
    return render(request, "graders/grader.html", context)


@require_POST
def choose_grader(request: ProjectRequest, grader_id: int) -> HttpResponse:
    rater = get_object_or_404(request.project.raters.with_verdicts().without_repeats(), pk=grader_id)
    graders.choose(rater, actor=request.user)
    return go_to(request, "graders", say=f"{rater} is now the project's grader.")


@require_POST
def try_grader(request: ProjectRequest, grader_id: int) -> HttpResponse:
    paid = request.project.raters.filter(method__in=[Rater.Method.MODEL, Rater.Method.PANEL])
    return go_to(request, "job", grading.try_out(get_object_or_404(paid, pk=grader_id).grader, actor=request.user).pk)


@require_POST
def fit_baseline(request: ProjectRequest) -> HttpResponse:
    baseline = grading.runnable(request.project, Rater.Method.BASELINE, actor=request.user)
    spec = grading.spec_for(baseline, grading.GradeOptions())
    return go_to(request, "job", control.start(request.project, spec, actor=request.user).pk)
