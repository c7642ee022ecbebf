"""Which judgments a `SetAside` covers."""

import operator
from collections.abc import Iterable
from functools import reduce

from django.db.models import Q

from reviews.models import Purpose, SetAside

NOTHING = Q(pk__in=[])


def assignments(set_asides: Iterable[SetAside]) -> Q:
    """Practice and qualifying answers never counted, and a physician's mark rests on them."""
    counts = Q(purpose__in=[Purpose.GRADING, Purpose.REPEAT, Purpose.ADJUDICATION])
    return counts & reduce(operator.or_, map(_assignments, set_asides), NOTHING)


def imported_labels(set_asides: Iterable[SetAside]) -> Q:
    return reduce(operator.or_, map(_imported_labels, set_asides), NOTHING)


def _assignments(one: SetAside) -> Q:
    if one.imported_id:
        return Q(response__run__set_aside=one)
    whose = Q(rater=one.physician_id) if one.physician_id else Q(case__study=one.study_id)
    return whose if one.is_lasting else whose & Q(submitted__lte=one.created)


def _imported_labels(one: SetAside) -> Q:
    if one.imported_id:
        return Q(source=one.imported_id) | Q(item__response__run__set_aside=one)
    if one.study_id:
        return NOTHING
    return Q(rater=one.physician_id) if one.is_lasting else Q(rater=one.physician_id, created__lte=one.created)
