"""An export of any kind."""

from grading.moving import writing
from reviews.core.errors import UserError
from reviews.exchange import exporting
from reviews.models import Membership, Project
from reviews.people import access

WHOLE = "project"
KINDS = exporting.KINDS | {WHOLE: "The whole project, to import on another site (JSON Lines)"}


def kinds_for(member: Membership) -> dict[str, str]:
    """The whole project has its trials' encounters, and every physician's notes."""
    return KINDS if access.allows(member, access.Right.ADMINISTER) else exporting.KINDS


def export(project: Project, kind: str, *, reader: Membership | None = None, **choices: str | None) -> exporting.Export:
    """`choices` are the names of a dataset, a run and a grader."""
    if kind != WHOLE:
        return exporting.export(project, kind, reader=reader, **choices)
    if chosen := next((what for what, name in choices.items() if name), None):
        raise UserError(f"The whole project has every {chosen}, so none can be chosen.", about=chosen)
    return writing.export(project, reader)
