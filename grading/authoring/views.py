from django.contrib import messages
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from grading.authoring import conversations, rubric_help
from grading.authoring.forms import MAX_DRAFTS, DrafterForm, QueriesForm, ScenarioForm
from grading.engine import config, drafting, servers
from grading.engine.config import ModelConfig
from grading.models import Drafter, Job
from reviews import access, names
from reviews.access import Right
from reviews.curation import authoring
from reviews.display import counted
from reviews.errors import Refusal
from reviews.models import Membership, Status
from reviews.tasks import queue


@access.requires(Right.GRADE)
def contribute(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = ScenarioForm(request.POST or None, project=project)
    if form.is_valid():
        project.scenarios.create(author_id=member.rater_id, **form.cleaned_data)
        messages.success(request, _("Template saved. An admin has a model draft conversations from it."))
        return redirect("contribute", project.slug)
    context = {
        "form": form,
        "waiting": queue.open_to(member).count(),
        "scenarios": project.scenarios.filter(author=member.rater_id).order_by("-pk")[:50],
    }
    return render(request, "authoring/contribute.html", context)


@access.requires(Right.ADMINISTER)
def authoring_page(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    drafter = Drafter.objects.filter(project=project).first()
    initial = drafter.config | {"dataset": drafter.dataset} if drafter else {}
    choosing = DrafterForm(request.POST if "choose" in request.POST else None, initial=initial)
    queries = QueriesForm(*((request.POST, request.FILES) if "ask" in request.POST else ()), project=project)
    scenarios = project.scenarios.order_by("-pk")[:200]
    drafts = []
    if choosing.is_valid():
        try:
            settings = config.build(ModelConfig, choosing.settings(ModelConfig))
            servers.check(settings.base_url, by_operator=False)
            chosen = {
                "config": settings.model_dump(),
                "dataset": names.check(choosing.cleaned_data["dataset"], "dataset"),
            }
        except Refusal as refusal:
            choosing.add_error(None, str(refusal))
        else:
            Drafter.objects.update_or_create(project=project, defaults=chosen)
            return redirect("authoring", project.slug)
    elif drafter and queries.is_valid():
        given = queries.cleaned_data
        drafts = [
            conversations.from_query(q, given["theme"], given["language"], drafter.dataset, n)
            for n, q in enumerate(given["queries"])
        ]
    elif drafter and "draft" in request.POST:
        each = int(count) if (count := request.POST.get("each", ""))[:4] == count and count.isdecimal() else 0
        ticked = [one for one in scenarios if str(one.pk) in request.POST.getlist("scenario")]
        if not 0 < each * len(ticked) <= MAX_DRAFTS:
            raise Refusal(f"Tick a template, and ask for from 1 to {MAX_DRAFTS:,} drafts in all.")
        drafts = [conversations.from_scenario(one, drafter.dataset, n) for one in ticked for n in range(each)]
    if drafts:
        return redirect(
            "job", project.slug, drafting.start(project, f"Draft {counted(len(drafts), 'conversation')}", drafts).pk
        )
    stages = dict(project.conversations.exclude(status=Status.READY).values_list("status").annotate(n=Count("pk")))
    context = {
        "drafter": drafter,
        "form": choosing,
        "queries": queries,
        "scenarios": scenarios,
        "stages": [(status, stages.get(status, 0)) for status in Status if status != Status.READY],
    }
    return render(request, "authoring/authoring.html", context)


@access.requires(Right.GRADE)
@require_POST
def help_with_rubric(request: HttpRequest, member: Membership, task_id: int) -> HttpResponse:
    """Asks for sample responses the first time, and for suggestions when the physician wants them."""
    with transaction.atomic():
        task = get_object_or_404(queue.held_by(member).select_for_update(no_key=True), pk=task_id, kind=authoring.WRITE)
        has_drafter = Drafter.objects.filter(project=member.project).exists()
        jobs = task.params.setdefault("jobs", {})
        wanted = [] if "sample" in jobs else [("sample", rubric_help.SAMPLES)]
        if "suggest" in request.POST and not task.params.get("suggestions"):
            wanted.append(("suggestions", 1))
        for kind, count in wanted if has_drafter else ():
            jobs[kind] = drafting.start(
                member.project, "Help a physician with a rubric", [(kind, {"task": task.pk})] * count
            ).pk
            task.save(update_fields=["params"])
    started = list(Job.objects.filter(pk__in=jobs.values()))
    is_waiting = any(job.state in Job.ACTIVE for job in started)
    task.refresh_from_db()
    context = {
        "task": task,
        "has_drafter": has_drafter,
        "is_waiting": is_waiting,
        "troubles": [t for job in started if (t := drafting.trouble(job))],
    }
    return render(request, "tasks/rubric_offers.html", context)
