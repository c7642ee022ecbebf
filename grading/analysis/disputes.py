"""How many disputes could be sent to adjudication, which takes a reading of every label."""

from collections import Counter

from grading.analysis import caching
from reviews.models import Project
from reviews.studies import adjudication


@caching.cached(caching.of_labels)
def count_by_kind(project: Project) -> Counter[adjudication.Dispute]:
    return Counter(adjudication.disputes(project).values())
