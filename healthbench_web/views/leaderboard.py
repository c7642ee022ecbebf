from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from grading.jobs import control
from grading.rendering.document import Answer, Document
from grading.reports import set_aside
from grading.reports.agreement import answer
from grading.reports.runs import changes, comparison, leaderboard, reliability
from grading.reports.runs.board import CARRY
from healthbench_web.forms.base import posted
from healthbench_web.forms.leaderboard import BoardFilters, BreakdownFilters, HardForm, PairFilters
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to, paginate, respond
from reviews import judgments
from reviews.core.errors import UserError, check_unchanged
from reviews.core.records import digest
from reviews.datasets import conversations, versions
from reviews.judgments import exposure, graders

UNLIKE = Document("Compare two runs", [Answer(f"This needs two different runs on the same criteria. {CARRY}")])


def _respond(
    request: ProjectRequest, filters: BoardFilters, build: Callable[..., Document], *args: str
) -> HttpResponse:
    if filters.board is None:
        said = set_aside.beside_scores(request.project, graders.meant(request.project))
        context = {"has_datasets": request.project.datasets.listed().exists(), "set_aside": said}
        return render(request, "leaderboard/empty.html", context)
    jobs = control.changing(request.member, filters.board.runs)
    return respond(request, filters.board.report(build, *args), filters=filters, is_savable=True, jobs=jobs)


def ranking_page(request: ProjectRequest) -> HttpResponse:
    return _respond(request, BoardFilters(request.GET, request.project), leaderboard.ranking)


def breakdown_page(request: ProjectRequest) -> HttpResponse:
    filters = BreakdownFilters(request.GET, request.project)
    if filters.cleaned_data["by"] == "language":
        conversations.detect_languages(request.project)
    return _respond(request, filters, leaderboard.breakdown, filters.cleaned_data["by"])


def charts_page(request: ProjectRequest) -> HttpResponse:
    return _respond(request, BoardFilters(request.GET, request.project), reliability.charts)


def hard_page(request: ProjectRequest) -> HttpResponse:
    filters = BoardFilters(request.GET, request.project)
    if (board := filters.board) is None:
        return ranking_page(request)
    standings = board.standings()
    seen = digest([[run.pk for run in standings.runs], standings.alike.size])
    initial = {"name": f"{board.dataset.name} hard", "size": max(board.dataset.entries.count() // 5, 1)}
    form = HardForm(request, initial=initial)
    if form.is_valid():
        with form.catching_errors():
            check_unchanged(posted(request, "seen"), seen, "The leaderboard")
            hardest = board.hardest(standings, form.cleaned_data["size"])
            subset = versions.make_hard_subset(board.dataset, form.cleaned_data["name"], hardest, actor=request.user)
            made = "The subset is made. The runs that chose it will score lower on it than a new one as good."
            return go_to(request, "runs", say=made, dataset=subset.exact, grader=board.grader)
    context: dict[str, Any] = {"form": form, "board": board, "standings": standings, "seen": seen}
    return respond(request, Document("Make a Hard subset", []), "leaderboard/hard.html", filters, **context)


def compare_page(request: ProjectRequest) -> HttpResponse:
    filters = PairFilters(request.GET, request.project)
    board = filters.board
    document = board.report(comparison.report, filters.cleaned_data["margin"]) if board else UNLIKE
    return respond(request, document, filters=filters, is_savable=True)


def changes_page(request: ProjectRequest) -> HttpResponse:
    filters = PairFilters(request.GET, request.project)
    board = filters.board
    document = changes.report(board, filters.cleaned_data["tag"]) if board else UNLIKE
    return respond(request, document, filters=filters, is_private=True)


def side_by_side_page(request: ProjectRequest, conversation_id: int) -> HttpResponse:
    conversation = get_object_or_404(request.project.conversations, pk=conversation_id)
    if conversations.is_withheld(conversation):
        return go_to(request, "conversation", conversation.pk)
    board = PairFilters(request.GET, request.project).board
    if board is None or board.grader is None:
        raise UserError("This needs two runs that one grader has graded on the same rubrics.")
    samples = [list(run.responses.filter(conversation=conversation).order_by("pk")) for run in board.runs]
    if not (all(samples) and board.dataset.entries.filter(conversation=conversation).exists()):
        raise UserError("One of these runs has no response to this conversation.")
    page = paginate(request, range(max(map(len, samples))), 1)
    shown = [own[min(page.number, len(own)) - 1] for own in samples]
    wanted = (given.filter(item__response__in=shown) for given in judgments.by(board.grader))
    said = [exposure.fetch(request.member.rater_id, given, route="report") for given in wanted]
    sides = changes.side_by_side(shown, board.grader, said)
    context: dict[str, object] = {"conversation": conversation, "page": page, "sides": sides}
    context["standing"] = answer.standing(request.project, board.grader)
    return render(request, "leaderboard/side_by_side.html", context)
