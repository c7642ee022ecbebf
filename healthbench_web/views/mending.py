"""Setting labels aside, and freeing work that nobody can be given."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from grading.reports import set_aside
from healthbench_web.forms.base import posted, posted_id, pressed
from healthbench_web.forms.undoing import SetAsideForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_back, go_to
from reviews import judgments
from reviews.core.display import counted
from reviews.curation import stalled_tasks
from reviews.people import access
from reviews.studies import setting_aside, stalls


def set_aside_page(request: ProjectRequest) -> HttpResponse:
    project, form = request.project, SetAsideForm(request)
    if pressed(request, "take_back"):
        setting_aside.take_back(
            get_object_or_404(project.set_asides, pk=posted_id(request, "take_back")), actor=request.user
        )
        return go_to(request, "set-aside", say="Taken back. It counts again.")
    if form.is_valid():
        with form.catching_errors():
            given = form.cleaned_data
            made = setting_aside.put_aside(
                given["whose"], given["reason"], is_lasting=given["is_lasting"], actor=request.user
            )
            return go_to(request, "set-aside", say=f"{counted(judgments.count_covered(made), 'label')} set aside.")
    names = access.physician_names(request.member, project)
    listed = [
        (one, names.get(one.physician_id or 0), set_aside.in_words(set_aside.amounts(one)))
        for one in project.set_asides.in_force()
    ]
    return render(request, "studies/set_aside.html", {"form": form, "listed": listed})


@require_POST
def free_cases(request: ProjectRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(request.project.studies, pk=study_id)
    if specialty := posted(request, "specialty"):
        count = stalls.give_to_any_specialty(study, specialty, actor=request.user)
        return go_back(request, say=f"{counted(count, 'response')} can now go to a physician of any specialty.")
    return go_back(request, say=f"{counted(stalls.offer_again(study, actor=request.user), 'response')} offered again.")


@require_POST
def free_tasks(request: ProjectRequest) -> HttpResponse:
    member = request.member
    if specialty := posted(request, "specialty"):
        count = stalled_tasks.give_to_any_specialty(specialty, by=member)
        return go_back(request, say=f"{counted(count, 'task')} can now go to a physician of any specialty.")
    if pressed(request, "votes"):
        return go_back(request, say=f"Gave up on {counted(stalled_tasks.drop_votes(by=member), 'vote')}.")
    if pressed(request, "idle"):
        return go_back(request, say=f"{counted(stalled_tasks.free_idle(by=member), 'task')} freed.")
    return go_back(request, say=f"{counted(stalled_tasks.offer_again(by=member), 'task')} offered again.")
