"""The JSON API: thin doors to the functions behind the pages and commands."""

import logging
from dataclasses import replace
from typing import Any, Literal

import orjson
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import File, Form, Query, Schema, Status, UploadedFile
from ninja.errors import HttpError
from ninja.security import HttpBearer

from grading import imports
from grading.analysis import scored
from grading.answering import responders
from grading.answering.work import AnswerSpec
from grading.graders import definitions, grading
from grading.imports import ImportSpec
from grading.improving import starting
from grading.jobs import control
from grading.jobs.specs import JobSpec
from grading.models import Improvement, Job
from grading.rendering import formats
from grading.replacing import settling
from grading.reports import improvement, set_aside
from grading.reports.agreement import summary
from grading.reports.runs import board, comparison, scores
from healthbench_web.api import shapes
from healthbench_web.api.errors import ExplainedAPI, or_errors
from healthbench_web.api.shapes import Cursor, JobOut, JudgmentOut, Page
from healthbench_web.forms.agreement import AgreementFilters
from reviews import judgments
from reviews.core import bulk, disk, scales
from reviews.core.errors import UserError
from reviews.core.records import storable
from reviews.datasets import detached, facets, names
from reviews.exchange import uploads
from reviews.exchange.files import meanings
from reviews.exchange.files import published as published_files
from reviews.exchange.files.meanings import SheetOptions
from reviews.exchange.importing import ImportNames
from reviews.judgments import exposure, graders
from reviews.models import Judgment, Membership
from reviews.people import access, audit, tokens
from reviews.people.access import Right
from reviews.studies import setting_aside

logger = logging.getLogger(__name__)


class ProjectToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Membership | None:
        member = tokens.holder(token)
        if member is None or not access.allows(member, Right.RESEARCH):
            return None
        # Watching a job reads no data, and must not wait behind that job's own writing.
        if request.method == "GET" and getattr(request.resolver_match, "url_name", "") != "watch_job":
            audit.record_read(member, f"Read {request.get_full_path()}")
        return member


api = ExplainedAPI(
    title="healthbench-web",
    version="1",
    description="Make a token in [your project](/), under Export, API tokens. It acts as you, in that project.",
    auth=ProjectToken(),
    docs_url=None,
    urls_namespace="api",
)
JUDGMENT_FIELDS = {
    "id": "pk",
    "item": "item",
    "run": "item__response__run__name",
    "prompt_id": "item__response__conversation__prompt_id",
    "completion_id": "item__response__completion_id",
    "criterion": "item__criterion__text",
    "rater": "rater__name",
    "met": "outcome",
    "scale": "item__criterion__scale",
    "note": "note",
    "response": "item__response",
}


@api.exception_handler(UserError)
def _refused(request: HttpRequest, error: Any) -> HttpResponse:
    detail = f"{error} The field is `{error.about}`." if error.about else str(error)
    return api.create_response(request, {"detail": detail}, status=400)


@api.exception_handler(OperationalError)
@api.exception_handler(InterfaceError)
@api.exception_handler(OSError)
@api.exception_handler(disk.DiskFull)
def _failed(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("%s failed: %s", request.path, error)
    if disk.is_full_error(error):
        return api.create_response(request, {"detail": disk.NO_ROOM}, status=507)
    detail = "The database or the disk failed, and this may not have been saved. Try again."
    return api.create_response(request, {"detail": detail}, status=503)


def _member(request: HttpRequest) -> Membership:
    member: Membership = request.auth  # type: ignore[attr-defined]
    return member


def _start(member: Membership, spec: JobSpec) -> Any:
    return Status(202, control.start(member.project, spec, actor=member.user))


@api.post("/imports", response=or_errors(JobOut, 400, 422, status=202), tags=["jobs"])
def start_import(
    request: HttpRequest,
    files: File[list[UploadedFile]] = [],  # noqa: B006 - never changed
    published: Form[list[str]] = [],  # noqa: B006
    dataset: Form[str | None] = None,
    run: Form[str | None] = None,
    grader: Form[str | None] = None,
    replace: Form[int | None] = None,
    column: Form[list[str]] = [],  # noqa: B006
    sheet: Form[list[str]] = [],  # noqa: B006
    scale: Form[str] = "",
    no_patient_data: Form[bool] = False,
) -> Any:
    """Import uploaded files, or published ones by name. All of them are imported, or none.

    `replace` is the id of an earlier import, whose labels these files correct. The rest are as for `import_data`.
    """
    if not (files or published) or not set(published) <= set(published_files.FILES):
        raise UserError(f"Send files, or name published ones: {', '.join(published_files.FILES)}.")
    member = _member(request)
    said = SheetOptions(
        meanings.from_pairs(map(storable, column)), "", [*map(storable, sheet)], scales.parse(storable(scale)).text
    )
    token, target = uploads.keep(member.project, files), ImportNames(dataset, run, grader, replace, no_patient_data)
    spec = ImportSpec(member=member.pk, uploads=token, sheets=[said] * len(files), published=published, target=target)
    return _start(member, spec)


@api.get("/imports", response=or_errors(list[shapes.ImportOut]), tags=["data"])
def list_imports(request: HttpRequest) -> Any:
    return _member(request).project.imports.prefetch_related("set_asides").order_by("pk")


@api.post("/imports/{int:import_id}/undo", response=or_errors(shapes.ImportOut, 400, 404), tags=["data"])
def undo_import(request: HttpRequest, import_id: int) -> Any:
    """Refused, with what that is, if later work rests on it."""
    member = _member(request)
    entry = get_object_or_404(member.project.imports, pk=import_id)
    imports.undo(entry, by=member)
    return entry


@api.post("/set-aside", response=or_errors(list[dict[str, Any]], 400, 422), tags=["data"])
def set_labels_aside(request: HttpRequest, order: shapes.SetAsideIn) -> Any:
    """Returns all that is then set aside."""
    member = _member(request)
    knows_people = access.allows(member, Right.ADMINISTER)
    subject = setting_aside.named(
        member.project, order.physician, order.study, order.import_id, knows_people=knows_people
    )
    if order.undo:
        setting_aside.take_back_all(subject, actor=member.user)
    else:
        setting_aside.put_aside(subject, order.reason, is_lasting=not order.keep_grading, actor=member.user)
    return set_aside.listed(member.project)


@api.post("/jobs/grade", response=or_errors(JobOut, 400, 403, 422, status=202), tags=["jobs"])
def start_grading(request: HttpRequest, order: shapes.GradeIn) -> Any:
    """Grade what a grader has not yet graded."""
    member = _member(request)
    project, changes = member.project, order.settings()
    if changes and not access.allows(member, Right.ADMINISTER):
        raise HttpError(403, "Only an admin's token can make or change a grader.")
    run = names.run(project, order.run) if order.run else None
    options = grading.GradeOptions(run, order.labelled, order.limit, order.concurrency, order.cap)
    spec_for = settling.spec_for if order.until_settled else grading.spec_for
    if order.until_settled:
        settling.check_labels(project, run)
    with transaction.atomic():
        if changes:
            grader = definitions.define(project, order.grader, changes, actor=member.user)
        else:
            grader = grading.runnable(project, order.grader, actor=member.user)
        # A job that is refused leaves no new version behind. Finding where a limit falls is too slow to do in here.
        control.build_job(project, spec_for(grader, options if order.until_settled else replace(options, limit=None)))
    return _start(member, spec_for(grader, options))


@api.post("/jobs/improve", response=or_errors(JobOut, 400, 403, 422, status=202), tags=["jobs"])
def start_improving(request: HttpRequest, order: shapes.ImproveIn) -> Any:
    """As `improve`. Read what came of it at `/improvements/{job_id}`."""
    member, changes = _member(request), order.settings()
    if changes and not access.allows(member, Right.ADMINISTER):
        raise HttpError(403, "Only an admin's token can name another model to propose.")
    grader = graders.named(member.project, order.grader)
    starting.check_improvable(grader)
    chosen = order.model_dump(include={"criteria", "rounds", "limit", "concurrency", "cap"})
    planned = starting.plan(grader, starting.ImproveOptions(starting.proposer_like(grader, changes), **chosen))
    return Status(202, starting.start(planned, actor=member.user).job)


@api.post("/jobs/respond", response=or_errors(JobOut, 400, 422, status=202), tags=["jobs"])
@transaction.atomic
def start_answering(request: HttpRequest, order: shapes.RespondIn) -> Any:
    """Have a model answer a dataset."""
    member = _member(request)
    dataset = names.dataset_to_answer(member.project, order.run, order.dataset)
    run = responders.define(dataset, order.run, order.settings())
    grader = grading.runnable(member.project, order.grader, actor=member.user).pk if order.grader else None
    limits = order.model_dump(include={"samples", "limit", "concurrency", "cap"})
    return _start(member, AnswerSpec(run_id=run.pk, then_grade=grader, **limits))


@api.get("/jobs", response=or_errors(Page[JobOut], 422), tags=["jobs"])
def list_jobs(request: HttpRequest, cursor: Query[Cursor]) -> Any:
    later = control.visible_to(_member(request)).filter(pk__gt=cursor.after).defer("exchanges")
    jobs = list(later.order_by("pk")[: cursor.limit + 1])
    return {"items": jobs[: cursor.limit], "next": jobs[-2].pk if len(jobs) > cursor.limit else None}


@api.get("/jobs/{int:job_id}", response=or_errors(JobOut, 404), tags=["jobs"])
def watch_job(request: HttpRequest, job_id: int) -> Job:
    return get_object_or_404(control.visible_to(_member(request)), pk=job_id)


@api.post("/jobs/{int:job_id}/{action}", response=or_errors(JobOut, 400, 404, 422), tags=["jobs"])
def control_job(
    request: HttpRequest,
    job_id: int,
    action: Literal["pause", "resume", "cancel", "retry"],
    cap: shapes.Dollars | None = None,
) -> Job:
    """With `resume`, `cap` is a new spending cap. `retry` returns a new job, for what this one failed to do.

    An import can only be cancelled.
    """
    member = _member(request)
    job = get_object_or_404(control.visible_to(member), pk=job_id)
    if cap is not None and action != "resume":
        raise UserError("A spending cap can be given only to resume a job.", about="cap")
    if action == "resume":
        control.resume(job, cap=job.cap if cap is None else cap, actor=member.user)
    elif action == "retry":
        return control.retry(job, actor=member.user)
    else:
        (control.pause if action == "pause" else control.cancel)(job, actor=member.user)
    return watch_job(request, job_id)


@api.get("/runs", response=or_errors(list[shapes.RunOut]), tags=["data"])
def list_runs(request: HttpRequest) -> Any:
    runs: Any = (
        _member(request)
        .project.runs.listed()
        .select_related("dataset")
        .annotate(size=Count("responses"))
        .order_by("pk")
    )
    return [{"name": run.name, "dataset": run.dataset and str(run.dataset), "responses": run.size} for run in runs]


@api.get("/graders", response=or_errors(list[shapes.GraderOut]), tags=["data"])
def list_graders(request: HttpRequest) -> Any:
    return _member(request).project.raters.graders().listed()


@api.get("/labels", response=or_errors(Page[JudgmentOut], 400, 422), tags=["data"])
def list_labels(request: HttpRequest, cursor: Query[Cursor], run: str | None = None) -> Any:
    """The physicians' labels that count. If you grade, reading them ends your turn on their responses."""
    member = _member(request)
    return _page(member, judgments.counting_labels(member.project), cursor, run)


@api.get("/verdicts", response=or_errors(Page[JudgmentOut], 400, 422), tags=["data"])
def list_verdicts(
    request: HttpRequest, cursor: Query[Cursor], grader: str | None = None, run: str | None = None
) -> Any:
    """A grader's verdicts. If you grade, reading them ends your turn on their responses."""
    member = _member(request)
    return _page(member, [judgments.verdicts(graders.required_by_script(member.project, grader))], cursor, run)


def _page(member: Membership, queries: list[QuerySet[Judgment]], cursor: Cursor, run: str | None) -> HttpResponse:
    """Not through the schema, whose check of each row would take most of the time."""
    narrowing = {"item__response__run": names.run(member.project, run)} if run else {}
    if detached_runs := bulk.ids_of(detached.of(member.project)):  # even with none, the join would stay in the query
        queries = [query.exclude(item__response__run__among=detached_runs) for query in queries]
    later = (query.filter(pk__gt=cursor.after, **narrowing).order_by("pk")[: cursor.limit + 1] for query in queries)
    ids = sorted(pk for query in later for pk in query.values_list("pk", flat=True))
    found = exposure.fetch(member.rater_id, Judgment.objects.filter(pk__among=ids[: cursor.limit]), route="export")
    items = [
        dict(zip(JUDGMENT_FIELDS, row, strict=True)) for row in sorted(found.values_list(*JUDGMENT_FIELDS.values()))
    ]
    for item in items:
        scale = scales.parse(item["scale"])
        item |= {"met": bool(item["met"]) if scale.is_yes_no else None, "value": scale.values[item["met"]]}
    return _json(orjson.dumps({"items": items, "next": items[-1]["id"] if len(ids) > cursor.limit else None}))


@api.get("/scores", response=or_errors(dict[str, Any], 400), tags=["reports"])
def read_scores(request: HttpRequest, run: str | None = None, grader: str | None = None, tag: str = "") -> HttpResponse:
    """As `scores --format json`. The grader may be `physicians`."""
    project = _member(request).project
    found = names.run(project, run, scored=True)
    rater = graders.scorer_by_script(project, grader, scored.graders_of(found))
    document = scores.report(found, rater, None, facets.known_tag(project, tag))
    return _json(formats.render(document, "json", project))


@api.get("/compare", response=or_errors(dict[str, Any], 400, 422), tags=["reports"])
def read_comparison(request: HttpRequest, asked: Query[shapes.Comparison]) -> HttpResponse:
    """As `compare --format json`. If you grade, this ends your turn on the newly harmful responses."""
    member = _member(request)
    _check_parameters(request, shapes.Comparison)
    pair = board.pair(member.project, asked.run, asked.against, asked.grader, asked.tag)
    document = pair.report(comparison.report, asked.margin, True)
    exposure.record(member.rater_id, document.reveals, route="report")
    return _json(formats.render(document, "json", member.project))


@api.get("/improvements/{int:job_id}", response=or_errors(dict[str, Any], 404), tags=["reports"])
def read_improvement(request: HttpRequest, job_id: int) -> HttpResponse:
    """As `improve --format json`. If you grade, this ends your turn on the responses that it lists."""
    member = _member(request)
    document = improvement.build(get_object_or_404(Improvement, job=job_id, old__project=member.project))
    exposure.record(member.rater_id, document.reveals, route="report")
    return _json(formats.render(document, "json", member.project))


def _check_parameters(request: HttpRequest, shape: type[Schema]) -> None:
    """A typo would give another figure."""
    if unknown := sorted(set(request.GET) - set(shape.model_fields)):
        raise UserError(f"There is no filter “{unknown[0]}”. Choose from: {', '.join(shape.model_fields)}.")


@api.get("/agreement", response=or_errors(dict[str, Any], 400), tags=["reports"])
def read_agreement(request: HttpRequest, filters: Query[shapes.Filters]) -> HttpResponse:
    """As `agreement --format json`."""
    project = _member(request).project
    _check_parameters(request, shapes.Filters)
    query = AgreementFilters.asked_by_script(filters.model_dump(), project)
    return _json(formats.render(query.report(summary.build), "json", project))


def _json(text: str | bytes) -> HttpResponse:
    return HttpResponse(text, content_type="application/json")
