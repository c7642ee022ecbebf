"""What a study found."""

from grading.analysis.labelled import LabelFilters
from grading.reports.agreement import summary
from grading.reports.agreement.query import AgreementQuery
from reviews.judgments import graders
from reviews.models import Study


def in_words(study: Study) -> str:
    query = AgreementQuery(
        study.project, study.grader or graders.meant(study.project), LabelFilters(study=str(study.pk))
    )
    return query.report(summary.build).answer.text
