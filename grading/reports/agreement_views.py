from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from grading.reports import agreement, items_behind, labelled, pages
from grading.reports.agreement import BREAKDOWNS, Question
from grading.reports.document import Block, Document, Text
from grading.reports.labelled import FACETS, Scope
from grading.reports.pages import Choice
from reviews import access, names
from reviews.access import Right
from reviews.display import counted
from reviews.models import Membership, Study


def _question(request: HttpRequest, member: Membership) -> tuple[Question, Choice]:
    grader, choice = pages.pick_grader(request, member, names.graders_with_verdicts(member.project))
    by = request.GET.get("by", "")
    return Question(member.project, grader, Scope.of(request.GET.dict()), by if by in BREAKDOWNS else "theme"), choice


def _respond(
    request: HttpRequest,
    member: Membership,
    question: Question,
    document: Document,
    *choices: Choice,
    **context: object,
) -> HttpResponse:
    scope = question.scope
    studies = member.project.studies.exclude(selection=Study.Selection.DISPUTES).order_by("pk")
    study_options = [(str(s.pk), f"{s}{' (reported apart)' if labelled.is_apart(s) else ''}") for s in studies]
    filters = [
        Choice("criteria", "Criteria", scope.criteria, [("", "Consensus criteria"), ("all", "All criteria")]),
        Choice(
            "study", "Study", scope.study, [("", "All that count"), ("imported", "Imported labels"), *study_options]
        ),
    ]
    for name, title in FACETS.items():
        values = dict.fromkeys([*document.choices.get(name, []), *filter(None, [getattr(scope, name)])])
        if values:
            options = [(value, labelled.shown_as(name, value)) for value in values]
            filters.append(Choice(name, title, getattr(scope, name), [("", "Any"), *options]))
    return pages.respond(
        request,
        member,
        document,
        "reports/agreement.html",
        choices=[choice for choice in choices if choice.options],
        filters=filters,
        is_filtered=scope != Scope(),
        query=scope.query(grader=pages.exact(question.grader)),
        **context,
    )


@access.requires(Right.RESEARCH)
def summary(request: HttpRequest, member: Membership) -> HttpResponse:
    question, graders = _question(request, member)
    by = Choice("by", "Break down by", question.by, list(BREAKDOWNS.items()))
    return _respond(request, member, question, agreement.report(question), graders, by, can_freeze=True)


@access.requires(Right.RESEARCH)
def item_list(request: HttpRequest, member: Membership) -> HttpResponse:
    question, graders = _question(request, member)
    kind = request.GET.get("kind", "")
    items = labelled.load(member.project, question.scope)
    verdicts = items.verdicts(question.grader)
    keep = items_behind.of_kind(items, verdicts, kind)
    page = Paginator(items_behind.worst_first(items, keep).tolist(), 50).get_page(request.GET.get("page"))
    blocks: list[Block] = [Text(f"{counted(int(keep.sum()), 'item')}, those worth the most points first.")]
    blocks.append(items_behind.table(question, member, items, verdicts, list(page)))
    kinds = Choice("kind", "Show", kind, list(items_behind.KINDS.items()))
    document = Document("The items behind the figures", blocks, choices=items.choices)
    return _respond(request, member, question, document, graders, kinds, page=page)
