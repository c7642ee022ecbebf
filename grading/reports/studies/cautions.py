"""What a lead should know before opening a study: the responses that it will miss, and the labels it will waste."""

from collections import Counter
from dataclasses import replace

from grading.analysis import eligible
from grading.rendering import links
from grading.rendering.document import Block, Link, Text
from reviews.core.display import counted, listed, percent
from reviews.judgments import graders
from reviews.models import Criteria, StudyQuestion
from reviews.people.staffing import in_words, lacking
from reviews.studies import fitting, stalls
from reviews.studies.candidates import Candidate, ids_of
from reviews.studies.opening import Proposal


def out_of_reach(proposal: Proposal) -> list[Candidate]:
    """The responses that too few of the present physicians can be given. Until there are enough, that is not known."""
    study = proposal.study
    if study.physician or stalls.able(study.project).count() < study.per_response:
        return []
    takers, labelled = stalls.takers(study.project, proposal.pool), ids_of(proposal.used_up)
    asked = (one for one in proposal.pool if one.response_id not in labelled)
    return [one for one in asked if takers[one.response_id] < study.per_response]


def on_staffing(proposal: Proposal, short: list[Candidate]) -> list[Block]:
    study = proposal.study
    physicians = list(stalls.able(study.project))
    if len(physicians) < study.per_response:
        text = (
            f"It needs {counted(study.per_response, 'physician')} a response, and the project has {len(physicians)}. "
            "It cannot finish until an admin has invited more. These figures suppose that they can take any response."
        )
        return [Text(text, "notice warning")]
    lacks = (lacking(physicians, one.language, one.specialty, study.per_response) for one in short)
    causes = Counter(f"in {in_words(lack)}" if lack else "that they have seen before" for lack in lacks)
    why = listed([f"{count:,} {cause}" for cause, count in causes.most_common(6)])
    text = (
        f"Too few of the present physicians can be given {len(short):,} of its {len(proposal.pool):,} responses: "
        f"{why}. These figures leave them out, and its answer will say nothing of them unless other physicians join."
    )
    return [Text(text, "notice warning")] if short else []


def on_used_up(proposal: Proposal) -> list[Block]:
    spent = ids_of(proposal.used_up)
    reused = len(spent & ids_of(proposal.pool))
    sentences = [f"Every physician who fits has already been given {counted(len(spent), 'response')} that it wants."]
    if reused:
        sentences.append(f"The labels on {reused:,} are used again.")
    if reused < len(spent):
        sentences.append(f"Its answer will say nothing of {'the rest' if reused else 'them'}.")
    return [Text(" ".join(sentences), "notice")] if spent else []


def on_ungraded(proposal: Proposal) -> list[Block]:
    study, plan = proposal.study, proposal.plan
    if not (plan.question and study.grader):
        return []
    count = fitting.ungraded(study.project, plan, proposal.candidates, eligible.reader(study.project))
    text = f"It leaves out {counted(count, 'response')} that {study.grader} has not graded."
    link = Link("Grade them first.", links.to(study.project, "grader", study.grader.pk, run=plan.run))
    return [Text(text, "notice", link if study.grader.is_configured else None)] if count else []


def on_unused_labels(proposal: Proposal) -> list[Block]:
    """For a study in the free form that would test a grader on its consensus criteria."""
    project, ids = proposal.study.project, ids_of(proposal.pool)
    used = fitting.asked(replace(proposal.plan, criteria=Criteria.CONSENSUS.value)).filter(response__among=ids).count()
    share = used / (proposal.labels_each * len(ids))
    text = f"A grader's standing rests on consensus criteria, which are {percent(share)} of these labels."
    link = Link("Ask only those.", links.to(project, "new-study", question=StudyQuestion.TRUST))
    return [Text(text, "notice", link if graders.meant(project) else None)] if round(share, 6) < 1 else []
