"""The specialties to choose from. A physician is given a conversation only if both name theirs alike."""

import orjson
from django.db.models import TextField
from django.db.models.functions import Cast

from reviews.core import tags
from reviews.models import Project

USUAL = (
    "allergy and immunology", "anesthesiology", "cardiology", "critical care", "dermatology", "emergency medicine",
    "endocrinology", "family medicine", "gastroenterology", "general surgery", "geriatrics", "hematology",
    "infectious disease", "internal medicine", "medical genetics", "nephrology", "neurology", "neurosurgery",
    "obstetrics and gynecology", "oncology", "ophthalmology", "orthopedics", "otolaryngology", "palliative care",
    "pathology", "pediatrics", "plastic surgery", "psychiatry", "public health", "pulmonology", "radiology",
    "rehabilitation", "rheumatology", "urology", "vascular surgery",
)  # fmt: skip


def of_conversations(project: Project) -> set[str]:
    lists = project.conversations.values_list(Cast("tags", TextField()), flat=True).distinct()
    return {tags.specialty_key(tags.first(orjson.loads(listed), "specialty")) for listed in lists} - {""}


def offered(project: Project) -> list[str]:
    """The project's own, and those of the usual ones that it does not spell in another way."""
    own = of_conversations(project)
    named = {name for listed in project.members.values_list("specialties", flat=True) for name in listed}
    own |= {tags.as_known(name, own) for name in named}
    return sorted(own | {tags.as_known(name, own) for name in USUAL})
