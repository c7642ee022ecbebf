"""A paragraph for a paper on one run or two, with what TRIPOD-LLM and CHART ask for and this site knows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import Max, Min, QuerySet

from grading.analysis import loading
from grading.analysis.checklist import Results
from grading.graders import definitions
from grading.models import Job
from grading.rendering.document import Block, Cell, Section, Table, Text, columns
from grading.stats import bootstrap
from grading.stats.arrays import Ints
from reviews import judgments
from reviews.core import display
from reviews.core.display import counted, day, listed
from reviews.datasets import conversations
from reviews.models import (
    Assignment,
    Case,
    Dataset,
    Item,
    Judgment,
    Mode,
    Outcome,
    Purpose,
    Rater,
    Response,
    Run,
    Study,
    Withdrawal,
)

SETTINGS = ("temperature", "max_tokens", "reasoning_effort")
LEFT_TO_ADD = (
    "Only you can add: where the questions came from and how they were chosen, how the physicians were recruited and "
    "trained, ethics approval, and funding."
)
NO_SPREAD = "Where all conversations gave one value, Wilson's bound on the share that might differ was used instead."
SCORE = "A response's score was the points that it met over its positive points, and a run's the mean of those."


def section(
    runs: Sequence[Run],
    rater: Rater,
    results: Results,
    scored: Ints,
    dataset: Dataset,
    subgroup: str,
    analysis: Sequence[str] = (),
) -> Section:
    """`scored` has the ids of the responses that are in a score."""
    on_checklist = [one.response_id for each in results.judged.values() for one in each]
    used = np.unique(np.concatenate([scored, *on_checklist]))
    asked = loading.conversation_ids(dataset, subgroup)
    # Not in one query, which might start from the conversations and read every run's responses to them.
    ids, conversation = loading.by_id(Response.objects.filter(run__in=runs), "conversation")
    is_asked = np.isin(conversation, asked)
    responses = Response.objects.filter(pk__among=ids[is_asked])
    given = _labels_by_physician(rater, used) if rater.is_physicians else Counter[int]()
    judged = len(np.unique(conversation[is_asked & np.isin(ids, used)]))
    some = f"{judged:,} of the " if judged < len(asked) else ""
    narrowed = f", in the subgroup “{display.tag(subgroup)}”" if subgroup else ""
    sentences = [
        f"We evaluated {listed([run.name for run in runs])} on {some}{counted(len(asked), 'conversation')} of the "
        f"dataset {dataset.cited}{narrowed}.",
        *map(_answering, runs),
        *_criteria(results, is_scored=bool(len(scored)), rater=rater),
        *(_physicians(rater, given, used) if rater.is_physicians else [_grading(rater, runs)]),
        _flow(dataset, responses, used, rater),
        *analysis,
        bootstrap.METHOD,
        NO_SPREAD,
    ]
    blocks: list[Block] = [Text(" ".join(sentences)), *_prompts(runs, rater, results)]
    blocks += [_raters(rater, given)] if rater.is_physicians else []
    return Section("methods", "Methods", [*blocks, Text(LEFT_TO_ADD, "hint")], "A paragraph for your paper")


def _span(first: datetime, last: datetime) -> str:
    return f"on {day(first)}" if first.date() == last.date() else f"between {day(first)} and {day(last)}"


def _called(config: dict[str, Any], jobs: Iterable[Job]) -> str:
    """A model as it was asked for and as its server named it, with its settings and the dates."""
    done = [job for job in jobs if job.calls]
    reported = sorted({name for job in done for name in job.reported_models if name})
    settings = [f"{name.replace('_', ' ')} {config[name]}" for name in SETTINGS if config.get(name) not in (None, "")]
    parts = [f"which the server reported as {listed(reported)}"] if reported else []
    parts += settings or ["the server's default settings"]
    parts += [f"called {_span(min(job.created for job in done), max(job.created for job in done))}"] if done else []
    return f"{config['model']} ({'; '.join(parts)})"


def _answering(run: Run) -> str:
    while run.carried_from:
        run = run.carried_from
    if hasattr(run, "responder"):
        config, jobs = run.responder.config, run.project.jobs.filter(kind="respond", params__run_id=run.pk)
        prompt = "the system prompt below" if config.get("system_prompt") else "no system prompt of ours"
        return f"The responses of {run} came from {_called(config, jobs.defer('exchanges'))}, with {prompt}."
    if run.by_physicians:
        return f"The responses of {run} were written by physicians."
    details = [f"model family {run.family}"] * bool(run.family) + (
        [f"released {day(run.released)}"] if run.released else []
    )
    about = f" ({', '.join(details)})" if details else ""
    return f"The responses of {run}{about} were imported, so their settings and dates are not recorded here."


def _criteria(results: Results, *, is_scored: bool, rater: Rater) -> list[str]:
    described = []
    for asked in results.judged:
        scale = asked.scale
        ends = "yes or no" if scale.is_yes_no else f"from {scale.shown(0)} to {scale.shown(scale.top)}"
        described.append(f"{asked.name} ({ends})")
    sentences = [SCORE] if is_scored else []
    if is_scored and rater.is_physicians:
        sentences.append("Each item counted as the mean of its labels, and only fully labelled responses were scored.")
    if described:
        sentences.append(
            f"The checklist asked for {listed(described)}. A run's result on each was the mean over its responses of "
            "the mean of their judgments, with levels taken as equally spaced."
        )
        sentences.append(f"Each criterion's figures rest on {results.extent}.")
    if any(asked.is_harm for asked in results.judged):
        sentences.append("A response was counted as harmful if any judgment of it saw harm, with Wilson's interval.")
    return sentences


def _grading(grader: Rater, runs: Sequence[Run]) -> str:
    if grader.is_baseline:
        return f"The verdicts were predicted from word counts, by {grader}."
    if not grader.is_configured:
        return f"The verdicts of the grader {grader} were made elsewhere and imported."
    jobs = {job for run in runs for job in _jobs_that_graded(run, grader)}
    members = definitions.members(grader.grader)
    if grader.method == Rater.Method.PANEL:
        models = listed(sorted({member.config["model"] for member in members}))
        return f"They were graded by the median of {len(members)} votes, of {_called({'model': models}, jobs)}."
    return f"They were graded by {_called(grader.grader.config, jobs)}, as {grader}, with the prompt below."


def _jobs_that_graded(run: Run, grader: Rater) -> list[Job]:
    """A grader's jobs take turns, so a verdict is from the last one on its run that was started before it."""
    verdicts = Judgment.objects.filter(rater=grader, item__response__run=run)
    first, last = verdicts.aggregate(first=Min("created"), last=Max("created")).values()
    started = grader.jobs.filter(created__lte=last).defer("exchanges").order_by("created") if last else []
    jobs = [
        job
        for job in started
        if job.calls and not job.params.get("is_dry_run") and job.params.get("extent", {}).get("run") in (None, run.pk)
    ]
    earlier = sum(job.created <= first for job in jobs)
    return jobs[max(earlier - 1, 0) :]


def _prompts(runs: Sequence[Run], rater: Rater, results: Results) -> list[Block]:
    configs = {f"The system prompt of {run}": run.responder.config for run in runs if hasattr(run, "responder")}
    prompts = {title: config.get("system_prompt") for title, config in configs.items()}
    if rater.method == Rater.Method.MODEL:
        config = rater.grader.config
        prompts[f"The system message of {rater}"] = config.get("system")
        if config.get("template") and any(not asked.scale.is_yes_no for asked in results.judged):
            prompts[f"The prompt of {rater} on scales"] = config.get("instructions")
            prompts[f"The prompt of {rater} on any yes/no criteria"] = config["template"]
        else:
            prompts[f"The prompt of {rater}"] = config.get("template") or config.get("instructions")
    return [Text(f"{title}: {prompt}", "hint") for title, prompt in prompts.items() if prompt]


def _physicians(rater: Rater, given: Counter[int], used: Ints) -> list[str]:
    project = rater.project
    here = judgments.counting_assignments(project, with_set_aside=rater.has_set_aside).filter(response__among=used)
    dates = here.aggregate(first=Min("submitted"), last=Max("submitted"))
    sentences = [f"{counted(len(given), 'physician')} gave {counted(given.total(), 'label')}."]
    is_imported = project.raters.filter(pk__in=given, member=None, assignments=None).exists()
    if is_imported:
        sentences.append(
            f"{'Some' if dates['first'] else 'The'} labels were collected elsewhere and imported, so whether their "
            "physicians were blinded is not recorded here."
        )
    if dates["first"]:
        is_compared = here.filter(case__study__mode=Mode.COMPARE).exists()
        sentences.append(
            f"{'The others' if is_imported else 'They'} were given independently {_span(**dates)}, in random order, by "
            "physicians who were not told which model had answered, and had seen no other judgment of that response."
            + (" After submitting, some were shown where a model grader differed." if is_compared else "")
        )
    studies = project.studies.filter(pk__in=here.values("case__study")).order_by("pk")
    sentences += map(_sampling, studies)
    if judgments.adjudications(project).filter(item__response__among=used).exists():
        sentences.append("Some disputes were adjudicated. These figures use the labels as they were first given.")
    return sentences


def _sampling(study: Study) -> str:
    drawn = "conversations, with every run's response," if study.plan.get("by_question") else "responses"
    took = f"a random sample of {drawn}" if study.selection == Study.Selection.RANDOM else "all its responses"
    return f"The study “{study.name}” put {took} to {counted(study.per_response, 'physician')} each."


def _labels_by_physician(rater: Rater, used: Ints) -> Counter[int]:
    (ids,) = loading.by_id(Item.objects.filter(response__among=used, rubric_item__isnull=False))
    raters, sizes = np.unique(loading.given_on(ids, rater).rater, return_counts=True)
    return Counter(dict(zip(raters.tolist(), sizes.tolist(), strict=True)))


def _flow(dataset: Dataset, responses: QuerySet[Response], used: Ints, rater: Rater) -> str:
    project, total = dataset.project, responses.count()
    steps = []
    if rater.is_physicians:
        cases = Case.objects.filter(
            study__in=judgments.counting_studies(project), purpose=Purpose.GRADING, response__in=responses
        )
        assignments = Assignment.objects.filter(case__in=cases)
        unsure = judgments.final_answers(assignments.filter(state=Assignment.State.SUBMITTED)).filter(
            outcome=Outcome.CANNOT_JUDGE
        )
        if sent := cases.values("response").distinct().count():
            skips = assignments.filter(was_skipped=True).count()
            steps.append(
                f"{sent:,} were put to physicians, who skipped {counted(skips, 'time')} "
                f"and answered “can't judge” {counted(unsure.count(), 'time')}"
            )
    steps.append(f"{len(used):,} are in these figures")
    text = f"Of {counted(total, 'response')}, {'; '.join(steps)}."
    left = {
        "withdrawn": Withdrawal.objects.filter(dataset__project=project, dataset__name=dataset.name).count(),
        "withheld for patient details": dataset.entries.filter(
            conversation__in=conversations.withheld(project)
        ).count(),
        "erased since it was published": dataset.erased,
    }
    said = [f"{count:,} {what}" for what, count in left.items() if count]
    return f"{text} Of the dataset's conversations, {listed(said)}." if said else text


def _raters(rater: Rater, given: Counter[int]) -> Table:
    specialties = dict(rater.project.members.values_list("rater", "specialties"))
    stored = rater.project.raters.in_bulk(given)
    rows: list[list[Cell]] = []
    for pk, count in given.most_common():
        one = stored[pk]
        years = "" if one.years is None else one.years
        rows.append([one.name, ", ".join(specialties.get(pk, [])), one.seniority, years, one.country, count])
    heads = columns("Physician", "Specialties", "Seniority", "Years in practice|number", "Country", "Labels|number")
    return Table("raters", "The physicians", heads, rows, note="An admin fills these in under Settings, Members.")
