"""One page of the list of a run's responses that lost points."""

from grading.analysis.failures import FailureQuery
from grading.rendering import links
from grading.rendering.document import Block, Document, Record, Records, Text
from grading.reports.agreement import answer
from reviews.core.display import counted, figure, opening
from reviews.models import Response


def as_page(query: FailureQuery, listed: dict[int, float], keys: list[int]) -> Document:
    run, grader = query.run, query.grader
    fitting = " that fits these choices" if query.search or query.tag or query.band is not None else ""
    text = f"{counted(len(listed), 'response')} lost points, the worst first."
    if not listed:
        text = f"No graded response{fitting} lost points."
    if incomplete := query.scores().incomplete:
        text += f" This leaves out {counted(incomplete, 'incomplete response')}."
    blocks: list[Block] = [Text(text)]
    if keys and grader:
        stored = Response.objects.select_related("conversation").defer("text").in_bulk(keys)
        urls = {pk: links.to(run.project, "response", pk, failed=grader) for pk in keys}
        records = [
            Record(pk, opening(stored[pk].conversation), [f"Score {figure(listed[pk])}"], urls[pk]) for pk in keys
        ]
        blocks += [answer.standing(run.project, grader), Records(records, keys)]
    return Document(f"Failures of {run}", blocks)
