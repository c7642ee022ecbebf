"""Who works on a study."""

from typing import Any

from grading.reports import set_aside, study_tables
from healthbench_web.routing import ProjectRequest
from reviews.models import Study
from reviews.people import access
from reviews.studies import rounds


def context(request: ProjectRequest, study: Study) -> dict[str, Any]:
    """For `studies/physicians.html`, which is part of the study's page."""
    names = access.physician_names(request.member, request.project)
    return {
        "set_aside": set_aside.statement(request.project),
        "physicians": study_tables.each_physician(study, names),
        "marks": [(names[enrolment.rater_id], enrolment) for enrolment in rounds.marked(study)],
    }
