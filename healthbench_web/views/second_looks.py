"""A physician's pages of a study that has ended: its result, and where the grader differed from them."""

from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.forms import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from grading.reports.studies import result
from healthbench_web.forms.second_looks import SecondLookForm
from healthbench_web.routing import ProjectRequest
from healthbench_web.views.shortcuts import go_to
from reviews.studies import briefs, participation, screen, second_looks


def ended_study(request: ProjectRequest, study_id: int) -> HttpResponse:
    member = request.member
    study = get_object_or_404(participation.studies_of(member), pk=study_id)
    if not participation.is_over(member, study):
        return _under_way(request)
    if request.method == "POST":
        second_looks.begin(member, study)
        return go_to(request, "ended-study", study.pk)
    differences = second_looks.differences(member, study)
    prefetch_related_objects([one.label for one in differences], "item__response__conversation")
    waiting = [one for one in differences if one.look is None]
    context = {
        "study": study,
        "purpose": briefs.purpose(study),
        "result": result.in_words(study),
        "has_unseen": second_looks.has_unseen(member, study),
        "has_begun": second_looks.has_begun(member, study),
        "differences": differences,
        "answered": len(differences) - len(waiting),
        "following": waiting[0] if waiting else None,
    }
    return render(request, "review/ended_study.html", context)


def second_look(request: ProjectRequest, study_id: int, item_id: int) -> HttpResponse:
    member = request.member
    study = get_object_or_404(participation.studies_of(member), pk=study_id)
    differences = second_looks.differences(member, study)
    items = [one.label.item_id for one in differences]
    if item_id not in items:
        messages.error(request, _("That item is no longer among those to look at."))
        return go_to(request, "ended-study", study.pk)
    number = items.index(item_id) + 1
    difference, later = differences[number - 1], items[number:]
    form = SecondLookForm(request, initial=model_to_dict(difference.look) if difference.look else {})
    if form.is_valid():
        with form.catching_errors():
            second_looks.record(member, study, item_id, **form.cleaned_data)
            if later:
                return go_to(request, "second-look", study.pk, later[0], say=_("Your view is saved."))
            return go_to(request, "ended-study", study.pk, say=_("Your view is saved."))
    if not participation.is_over(member, study):
        return _under_way(request)
    question = screen.question_of(difference.label.item)
    context = {"study": study, "difference": difference, "number": number, "count": len(items), "later": later}
    return render(request, "review/second_look.html", context | {"form": form, "question": question})


def _under_way(request: ProjectRequest) -> HttpResponse:
    said = _("That study is open, or you have a response of it to finish. Its result and second look come after.")
    messages.info(request, said)
    return go_to(request, "submissions")
