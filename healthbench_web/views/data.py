"""Importing and exporting."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, render

from grading import exports, imports
from grading.imports import ImportSpec
from grading.jobs import control
from grading.models import Job
from grading.moving import reading
from healthbench_web.forms.base import is_id, posted, pressed
from healthbench_web.forms.data import ExportForm, ImportForm
from healthbench_web.forms.filters import PageOptions
from healthbench_web.forms.undoing import ReasonForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import attachment, download, go_to, paginate
from reviews.core.errors import MustNotBeKept
from reviews.core.records import digest
from reviews.exchange import uploads
from reviews.exchange.files import previews, published, sheets
from reviews.exchange.files.meanings import MEANINGS
from reviews.exchange.files.templates import TEMPLATES
from reviews.exchange.importing.judgments import replaceable
from reviews.studies import setting_aside


def import_page(request: ProjectRequest) -> HttpResponse:
    project, form = request.project, _failed_again(request) or ImportForm(request)
    if form.is_valid():
        token = form.cleaned_data["token"] or uploads.keep(project, form.cleaned_data["uploads"] or [])
        try:
            return _preview(request, form, token)
        except MustNotBeKept as error:
            uploads.discard(project, token)
            messages.error(request, f"{error} The upload has been deleted.")
            return go_to(request, "data")
    jobs = control.visible_to(request.member).filter(kind=ImportSpec.KIND).order_by("-pk")[:3]
    earlier = project.imports.select_related("actor").prefetch_related("set_asides", "replacements").order_by("-pk")
    context = {"form": form, "page": paginate(request, earlier, 20), "templates": TEMPLATES}
    return render(request, "data/import.html", context | {"jobs": [job for job in jobs if job.state != Job.State.DONE]})


def _failed_again(request: ProjectRequest) -> ImportForm | None:
    """The form of the failed import that the address names, while its files are kept."""
    wanted = PageOptions.of(request)["from_"]
    jobs = control.visible_to(request.member).filter(kind=ImportSpec.KIND, state=Job.State.FAILED)
    job = jobs.filter(pk=wanted).first() if request.method == "GET" and is_id(wanted) else None
    if job is None:
        return None
    spec = ImportSpec.model_validate(job.params)
    if uploads.is_kept(request.project, spec.uploads):
        return ImportForm.as_sent(request, spec)
    messages.error(request, "The files of that import are no longer kept. Upload them again.")
    return None


def template(request: ProjectRequest, kind: str) -> HttpResponse:
    if kind not in TEMPLATES:
        raise Http404
    return download("".join(sheets.write(TEMPLATES[kind].header, TEMPLATES[kind].rows)), kind, "csv")


def _preview(request: ProjectRequest, form: ImportForm, token: str) -> HttpResponse:
    """The import starts once Import is pressed on a preview that has nothing wrong."""
    kept, chosen = uploads.kept(request.project, token), form.cleaned_data["published"]
    options = [form.sheet_options(number) for number in range(len(kept))]
    files = {
        number: previews.of(path, name, options[number])
        for number, (name, path) in enumerate(kept)
        if not reading.is_project_file(path, name)
    }
    spec = ImportSpec(member=request.member.pk, uploads=token, sheets=options, published=chosen, target=form.names())
    context: dict[str, Any] = {"form": form, "token": token, "sheets": files, "meanings": MEANINGS}
    context["has_logs"] = any(preview.is_log for preview in files.values())
    context["published"] = {name: published.FILES[name].description for name in chosen}
    if any(preview.problem for preview in files.values()):
        return render(request, "data/preview.html", context)
    is_confirmed = pressed(request, "import") and all(form.confirms(n, preview) for n, preview in files.items())
    seen = digest(spec.model_dump(mode="json"))
    with form.catching_errors(but=MustNotBeKept):
        if not (is_confirmed and posted(request, "import") == seen):
            context |= {"outcome": spec.rehearse(request.member), "seen": seen}
        if is_confirmed:
            return go_to(request, "job", control.start(request.project, spec, actor=request.user).pk)
    return render(request, "data/preview.html", context)


def one_import(request: ProjectRequest, import_id: int) -> HttpResponse:
    entry, form = get_object_or_404(request.project.imports, pk=import_id), ReasonForm(request)
    if pressed(request, "undo"):
        imports.undo(entry, by=request.member)
        return go_to(request, "data", say=f"The import of {entry} is undone.")
    if form.is_valid():
        with form.catching_errors():
            setting_aside.put_aside(entry, form.cleaned_data["reason"], actor=request.user)
            return go_to(request, "import", entry.pk, say="It is set aside, and every report now says so.")
    context = {
        "entry": entry,
        "form": form,
        "set_aside": entry.set_asides.in_force().first(),
        "resting": [] if entry.undone else imports.resting_on(entry),
        "is_replaceable": entry in replaceable(request.project),
    }
    return render(request, "data/one_import.html", context)


def export(request: ProjectRequest) -> HttpResponseBase:
    form = ExportForm(request)
    if form.is_valid():
        with form.catching_errors():
            file = exports.export(request.project, reader=request.member, **form.cleaned_data)
            headers = attachment(file.file_name)
            return StreamingHttpResponse(file.chunks, content_type="application/octet-stream", headers=headers)
    return render(request, "data/export.html", {"form": form})
