import hmac
import io
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from grading.llm import servers
from grading.rendering import links
from grading.trials import adjudication, intake, protocols, recommending, report, retrospective
from grading.trials.deliveries import SentFile
from grading.trials.models import Adjudication, Trial
from healthbench_web import address
from healthbench_web.forms.base import posted, pressed
from healthbench_web.forms.trials import ExploreFilters, ProtocolForm, RetrospectiveForm, SendEncountersForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import ask_first, download, go_to, paginate, respond
from reviews.core.disk import DiskFull
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.people import tokens


@csrf_exempt
@require_POST
def endpoint(request: HttpRequest, trial_id: int) -> HttpResponse:
    """For the record system. No reply depends on the model, which is not asked until afterwards."""
    trial = Trial.objects.filter(pk=trial_id).first()
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if trial is None or not hmac.compare_digest(tokens.digest(token), trial.token_digest):
        return JsonResponse(
            {"error": "Send the trial's token as “Authorization: Bearer TOKEN”."},
            status=401,
            headers={"WWW-Authenticate": "Bearer"},
        )
    if (files := _posted_files(request)) is None:
        return JsonResponse({"error": f"A request may hold {intake.MAX_REQUEST // 2**20} MB."}, status=413)
    try:
        receipt = intake.receive_together(trial, files, route=intake.ENDPOINT)
    except UserError as error:
        status = 507 if isinstance(error, DiskFull) else 422  # only the first is worth sending again as it is
        return JsonResponse({"error": f"{error} Nothing was stored."}, status=status)
    reply: dict[str, Any] = {"stored": receipt.records, "passed_over": receipt.passed_over}
    further = {
        "not_read": receipt.not_read,
        "no_only_before_window_end": receipt.cut_short,
        "updated_later": receipt.updated_later,
    }
    return JsonResponse(reply | {name: value for name, value in further.items() if value}, status=202)


def _posted_files(request: HttpRequest) -> list[SentFile] | None:
    """The body, or the files of a form. None if that is too large."""
    if request.content_type == "multipart/form-data":
        is_too_large = int(request.headers.get("Content-Length") or 0) > intake.MAX_REQUEST
        return None if is_too_large else _uploaded_files(request)
    body = request.read(intake.MAX_REQUEST + 1)
    return None if len(body) > intake.MAX_REQUEST else [SentFile.of(io.BytesIO(body), "The request")]


def _uploaded_files(request: HttpRequest) -> list[SentFile]:
    uploads = [upload for name in request.FILES for upload in request.FILES.getlist(name)]
    return [SentFile.of(upload.file, upload.name or "upload") for upload in uploads]  # type: ignore[arg-type]


def _trial(request: ProjectRequest, trial_id: int) -> Trial:
    return get_object_or_404(request.project.trials, pk=trial_id)


def trial_list(request: ProjectRequest) -> HttpResponse:
    form = RetrospectiveForm(request)
    if form.is_valid():
        with form.catching_errors():
            given: dict[str, Any] = dict(form.cleaned_data, actor=request.user)
            name, sheet = given.pop("name"), given.pop("sheet")
            trial, receipt = retrospective.import_sheet(request.project, name, sheet.file, sheet.name, **given)
            return go_to(request, "trial-report", trial.pk, say=f"{sheet.name}: {receipt}")
    return render(
        request, "trials/list.html", {"trials": request.project.trials.listed().order_by("-pk"), "form": form}
    )


def edit_protocol(request: ProjectRequest, trial_id: int | None = None) -> HttpResponse:
    trial = get_object_or_404(request.project.trials, pk=trial_id, is_retrospective=False) if trial_id else None
    form = ProtocolForm(request, trial.protocols.latest("version") if trial else None)
    if form.is_valid():
        with form.catching_errors():
            if trial:
                saved = protocols.draft(trial, form.plan(), form.cleaned_data.get("reason", ""), actor=request.user)
            else:
                saved = protocols.create(request.project, form.cleaned_data["name"], form.plan(), actor=request.user)
            return go_to(request, "trial", saved.trial_id)
    return render(request, "trials/protocol.html", {"form": form, "trial": trial})


def trial_page(request: ProjectRequest, trial_id: int, token: str = "") -> HttpResponse:
    trial = _trial(request, trial_id)
    versions = list(trial.protocols.order_by("-version"))
    plan, is_locked = protocols.plan_of(versions[0]), any(version.locked for version in versions)
    context = {
        "trial": trial,
        "token": token,
        "versions": versions,
        "plan": plan,
        "is_locked": is_locked,
        "is_approved": plan.model is None or plan.model.base_url in servers.approved(),
        "sample_size": report.target(plan),
        "encounters": trial.encounters.count(),
        "unanswered": recommending.unanswered(trial).values("state", "reason").annotate(count=Count("pk")),
        "endpoint": address.absolute(reverse("trial-endpoint", args=[trial.pk])),
        "to_send": len(adjudication.waiting(trial)) if is_locked else 0,
        "sending": SendEncountersForm(request),
        "to_adjudicate": Adjudication.objects.filter(encounter__trial=trial, appropriate__isnull=True).count(),
    }
    return render(request, "trials/trial.html", context, status=201 if token else 200)


@require_POST
def administer(request: ProjectRequest, trial_id: int) -> HttpResponse:
    trial = _trial(request, trial_id)
    if pressed(request, "lock"):
        return _lock(request, trial)
    if pressed(request, "token") and not trial.is_retrospective:
        return trial_page(request, trial.pk, intake.new_token(trial, actor=request.user))
    if patient_id := posted(request, "erase").strip():
        return _erase(request, trial, patient_id)
    return go_to(request, "trial", trial.pk)


def _lock(request: ProjectRequest, trial: Trial) -> HttpResponse:
    protocol, back = trial.protocols.latest("version"), links.to(request.project, "trial", trial.pk)
    lasting = "It can then only be amended, with a reason that every report gives."
    if asking := ask_first(
        request, f"Lock version {protocol.version} of the protocol?", lasting, yes="Lock it", back=back
    ):
        return asking
    protocols.lock(protocol, seen=posted(request, "lock"), actor=request.user)
    return go_to(request, "trial", trial.pk)


def _erase(request: ProjectRequest, trial: Trial, patient_id: str) -> HttpResponse:
    held, back = intake.holding(trial, patient_id), links.to(request.project, "trial", trial.pk)
    if held.is_erased:
        return go_to(request, "trial", trial.pk, say="That patient has been erased already.")
    found = "The trial knows no patient by this identifier. Check it: in FHIR it is the Patient's id."
    if held.is_known:
        facts = counted(held.facts, "note or result,notes and results")
        found = f"The trial knows this patient, with {counted(held.encounters, 'encounter')} and {facts}."
    later = "Anything more that arrives under this identifier is dropped."
    yes = "Erase for good" if held.is_known else "Refuse this identifier for good"
    if asking := ask_first(
        request, f"Erase the patient “{patient_id}”?", f"{found} {later} This cannot be undone.", yes=yes, back=back
    ):
        return asking
    count = intake.erase(trial, patient_id, actor=request.user)
    done = f"Erased, with {counted(count, 'encounter')}." if held.is_known else "Nothing was there to erase."
    return go_to(request, "trial", trial.pk, say=f"{done} {later}")


@require_POST
def send_data(request: ProjectRequest, trial_id: int) -> HttpResponse:
    """Read within the request, so that no file with identifiers is kept for a job."""
    trial = _trial(request, trial_id)
    files = _uploaded_files(request)
    try:
        receipt = intake.receive_together(trial, files, actor=request.user)
        level = messages.WARNING if receipt.unread or receipt.cut_short else messages.SUCCESS
        sent = files[0].name if len(files) == 1 else counted(len(files), "file")
        messages.add_message(request, level, f"{sent}: {receipt}")
    except UserError as error:
        messages.error(request, f"{error} Nothing was stored.")
    return go_to(request, "trial", trial.pk)


@require_POST
def ask_again(request: ProjectRequest, trial_id: int) -> HttpResponse:
    count = recommending.ask_again(_trial(request, trial_id), actor=request.user)
    return go_to(request, "trial", trial_id, say=f"The model will be asked again about {counted(count, 'encounter')}.")


@require_POST
def send_to_physicians(request: ProjectRequest, trial_id: int) -> HttpResponse:
    trial, form = _trial(request, trial_id), SendEncountersForm(request)
    if not form.is_valid():
        return trial_page(request, trial.pk)
    count = adjudication.send(trial, form.cleaned_data["limit"], actor=request.user)
    return go_to(request, "trial", trial.pk, say=f"{counted(count, 'encounter')} put in the physicians' queue.")


def protocol_file(request: ProjectRequest, trial_id: int, version: int) -> HttpResponse:
    """The very bytes that were hashed."""
    protocol = get_object_or_404(_trial(request, trial_id).protocols, version=version)
    return download(protocol.text, f"protocol {version}", "json")


def report_page(request: ProjectRequest, trial_id: int) -> HttpResponse:
    trial, explore = _trial(request, trial_id), ExploreFilters(request.GET, request.project)
    chosen = explore.choose_from(protocols.plan_of(protocols.in_force(trial)))
    document = report.read(trial, actor=request.user, **chosen)
    return respond(request, document, "trials/report.html", trial=trial, explore=explore)


def access_log(request: ProjectRequest, trial_id: int) -> HttpResponse:
    trial = _trial(request, trial_id)
    page = paginate(request, trial.accesses.select_related("user").order_by("-pk"), 100)
    return render(request, "trials/log.html", {"trial": trial, "page": page})
