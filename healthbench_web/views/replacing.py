"""One page for replacing a grader, from naming candidates to adopting one."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.llm import servers
from grading.rendering import links
from grading.rendering.document import Document
from grading.replacing import carrying
from grading.replacing.candidates import Candidate
from grading.reports.agreement import on_scores, replacing
from grading.reports.agreement.query import AgreementQuery
from healthbench_web.forms.graders import ResumeForm
from healthbench_web.forms.replacing import CandidatesForm, ReplacementFilters, ServerChoice
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, go_to, respond, wants_fold
from reviews import judgments
from reviews.core.errors import UserError
from reviews.judgments import graders
from reviews.models import Rater

PAGE = "replace-grader"


def replace_page(request: ProjectRequest) -> HttpResponse:
    project, filters = request.project, ReplacementFilters(request.GET, request.project)
    old, tried = filters.cleaned_data["grader"], filters.cleaned_data["with_"]
    form = CandidatesForm(request, old)
    if form.is_valid():
        with form.catching_errors():
            return _show(request, old, [*tried, *form.start()])
    document = Document(replacing.TITLE, [])
    if tried:
        document = AgreementQuery(project, None).report(
            replacing.build, old, tried, wants_fold(request, on_scores.FOLD)
        )
    context = {
        "old": old,
        "form": form,
        "candidates": [Candidate(grader, old) for grader in tried],
        "has_labels": judgments.has_labels(project),
        "predecessor": replacing.predecessor(project) if old == project.grader else None,
    }
    return respond(request, document, "replacing/page.html", filters, **context)


def _show(request: ProjectRequest, old: Rater | None, tried: list[Rater], say: str = "") -> HttpResponse:
    """The page finds by itself those that were tried on it. Others are named in its address."""
    known = replacing.tried_for(request.project, old)
    others = [grader.exact for grader in dict.fromkeys(tried) if grader not in known]
    return go_to(request, PAGE, say=say, grader=old, **{"with": others})


@require_POST
def adopt(request: ProjectRequest, grader_id: int) -> HttpResponse:
    filters = ReplacementFilters(request.GET, request.project)
    new = get_object_or_404(request.project.raters.with_verdicts().without_repeats(), pk=grader_id)
    old, candidate = filters.cleaned_data["grader"], Candidate(new)
    if not candidate.matches:
        back = links.to(request.project, PAGE, grader=old)
        if asking := ask_first(request, f"Adopt {new}?", candidate.standing.text, yes="Adopt it anyway", back=back):
            return asking
    graders.choose(new, actor=request.user)
    return _show(request, old, filters.cleaned_data["with_"], f"{new} is now the project's grader.")


@require_POST
def carry(request: ProjectRequest, grader_id: int) -> HttpResponse:
    new = get_object_or_404(request.project.raters.graders().listed(), pk=grader_id)
    filters, form = ReplacementFilters(request.GET, request.project), ResumeForm(request)
    if not form.is_valid():
        raise UserError("The spending cap must be an amount of 0 or more.")
    old = filters.cleaned_data["grader"]
    carrying.start(old, new, cap=form.cleaned_data["cap"], actor=request.user)
    return _show(request, old, filters.cleaned_data["with_"])


def model_list(request: ProjectRequest) -> HttpResponse:
    from grading.llm import catalogue  # which loads the openai SDK

    url = ServerChoice(request.GET, request.project).cleaned_data["base_url"] or servers.default()
    try:
        return render(request, "replacing/models.html", {"models": catalogue.models_of(url)})
    except UserError as error:
        return render(request, "replacing/models.html", {"problem": str(error)})
