"""Grading as calls: a task is a response, and what is left to grade is what has no verdict."""

import json
from collections import defaultdict
from typing import NamedTuple

from django.db.models import Count, Exists, Max, Min, OuterRef, QuerySet, Subquery, Sum
from pydantic import BaseModel, ConfigDict

from grading.graders import definitions, layouts, panels, prompts, verdicts
from grading.llm import servers
from grading.llm.calls import Call, Result
from grading.llm.config import ModelConfig
from grading.llm.replies import Reply
from grading.models import Failure, Job
from reviews import judgments
from reviews.core import bulk, scales
from reviews.core.records import storable
from reviews.core.scales import Scale
from reviews.judgments import graders
from reviews.models import Item, Judgment, Project, Rater, Response

TYPICAL_VERDICT_TOKENS = 100


def output_per_verdict(grader: Rater) -> float:
    """From this grader's own jobs if it has had any: a reasoning model writes many times the usual."""
    past = grader.jobs.aggregate(tokens=Sum("output_tokens"), done=Sum("done"))
    return float(past["tokens"] / past["done"]) if past["done"] else TYPICAL_VERDICT_TOKENS


class GradeSubject(NamedTuple):
    grader_id: int
    item_ids: list[int]
    # That of all these items.
    scale: Scale


class Extent(BaseModel):
    """The items that a job is about: those that have text, narrowed by each of these that is set."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    run: int | None = None
    labelled: bool = False
    last_item: int | None = None
    # The id of the job in which they failed.
    failed_in: int | None = None
    conversations: tuple[int, ...] | None = None
    runs: tuple[int, ...] | None = None

    @property
    def is_of_few_items(self) -> bool:
        return bool(self.labelled or self.last_item or self.failed_in)

    def items(self, project: Project, *, only_first: bool = False) -> QuerySet[Item]:
        """`only_first` says that the caller will take the first few by id."""
        responses = Response.objects.filter(run__project=project).exclude(text=None)
        responses = responses.filter(run=self.run) if self.run else responses.filter(run__in=project.runs.listed())
        if self.conversations is not None:
            responses = responses.filter(conversation__among=self.conversations)
        if self.runs is not None:
            responses = responses.filter(run__in=self.runs)
        is_of_all_responses = not self.run and self.runs is None and self.conversations is None
        if is_of_all_responses and (only_first or self.is_of_few_items):
            # So that the database starts from the few items, and does not list every response.
            items = Item.objects.filter(Exists(responses.filter(pk=OuterRef("response"))))
        else:
            items = Item.objects.filter(response__in=responses)
        if self.run:  # the range keeps PostgreSQL from reading through every other run's
            own = Response.objects.filter(run=self.run).values("run")
            first, last = (Subquery(own.annotate(end=end("pk")).values("end")) for end in (Min, Max))
            items = items.filter(response__gte=first, response__lte=last)
        if self.labelled:
            imported, given = (labels.values("item") for labels in judgments.counting_labels(project))
            items = items.filter(pk__in=imported) | items.filter(pk__in=given)
        return self.within_limits(items)

    def holds_patient_data(self, project: Project) -> bool:
        marked = project.conversations.filter(may_hold_patient_data=True)
        return marked.exists() and self.items(project).filter(response__conversation__in=marked).exists()

    def within_limits(self, items: QuerySet[Item]) -> QuerySet[Item]:
        if self.failed_in:
            items = items.filter(pk__in=Failure.objects.filter(job=self.failed_in).values("item"))
        return items.filter(pk__lte=self.last_item) if self.last_item else items


def unjudged(items: QuerySet[Item], grader_id: int) -> QuerySet[Item]:
    return items.filter(~Exists(Judgment.objects.filter(rater=grader_id, assignment=None, item=OuterRef("pk"))))


def _lines(items: QuerySet[Item]) -> dict[int, dict[str, list[layouts.Line]]]:
    """By response, and then by scale."""
    lines: dict[int, dict[str, list[layouts.Line]]] = defaultdict(lambda: defaultdict(list))
    fields = "response", "pk", "criterion__text", "rubric_item__points", "criterion__scale", "criterion__name"
    for response, item_id, criterion, points, scale, name in sorted(items.values_list(*fields)):
        worded = prompts.with_levels(criterion, name, scales.parse(scale))
        lines[response][scale].append(layouts.Line(item_id, worded, points))
    return lines


class GradeWork:
    def __init__(self, job: Job, extent: Extent, *, is_batch: bool = False) -> None:
        assert job.grader
        self.job, self.grader, self.extent = job, job.grader.grader, extent
        # A batch grader is tried with direct calls, at their full price.
        self.members = {
            member.pk: definitions.config_of(member).model_copy(update={"batch": is_batch})
            for member in definitions.members(self.grader)
        }

    def configs(self) -> list[ModelConfig]:
        for member in definitions.members(self.grader):
            servers.check(self.members[member.pk].base_url, by_operator=member.by_operator)
        is_confidential = self.extent.holds_patient_data(self.job.project)
        return [config.cleared(is_confidential) for config in self.members.values()]

    def _left(self, items: QuerySet[Item], grader_id: int) -> QuerySet[Item]:
        """An item that has failed waits for the next job."""
        left = unjudged(items, grader_id)
        if self.job.pk:
            left = left.filter(~Exists(self.job.failures.filter(grader=grader_id, item=OuterRef("pk"))))
        return left

    def plan(self) -> tuple[list[int], int]:
        keys: set[int] = set()
        units = 0
        for grader_id in self.members:
            left = self._left(self.extent.items(self.job.project), grader_id)
            for response, count in left.values_list("response").annotate(n=Count("pk")).iterator(5000):
                keys.add(response)
                units += count
        return sorted(keys), units

    def calls(self, keys: list[int]) -> list[Call]:
        items = self.extent.within_limits(Item.objects.filter(response__in=keys))
        if self.extent.labelled:
            items = items.filter(pk__in=judgments.labelled_items(self.job.project, keys))
        return [call for member in self.members for call in self.calls_for(member, self._left(items, member))]

    def calls_for(self, grader_id: int, items: QuerySet[Item]) -> list[Call]:
        lines = _lines(items)
        texts = Response.objects.filter(pk__in=lines).exclude(text=None).order_by("pk")  # one may since be withheld
        about = "pk", "text", "preamble", "conversation__messages", "conversation__may_hold_patient_data"
        leads = []
        for pk, text, preamble, messages, is_confidential in texts.values_list(*about):
            config = self.members[grader_id].cleared(is_confidential)
            answered = layouts.Answered(messages, preamble, text or "")
            for scale in map(scales.parse, lines[pk]):
                layout = layouts.lay_out(config, answered, lines[pk][scale.text], scale)
                calls = []
                for item_ids, body in layout.requests:
                    subject = GradeSubject(grader_id, item_ids, scale)
                    calls.append(Call(config, body, subject, len(item_ids), task=pk, breakpoints=layout.breakpoints))
                calls[0].followers = calls[1:]
                leads.append(calls[0])
        return leads

    def read(self, call: Call, reply: Reply) -> list[verdicts.Verdict]:
        text = reply.whole_text()
        is_grouped = self.members[call.subject.grader_id].grouped
        scale = call.subject.scale
        return verdicts.read_many(text, call.units, scale) if is_grouped else [verdicts.read_one(text, scale)]

    def save(self, job: Job, results: list[Result]) -> None:
        given: dict[int, dict[int, verdicts.Verdict]] = defaultdict(dict)
        failures = []
        for result in results:
            grader_id, item_ids, _ = result.call.subject
            if failure := result.failure:
                failures += [(self.job.pk, grader_id, item, failure.reason, failure.detail) for item in item_ids]
            else:
                given[grader_id].update(zip(item_ids, result.value, strict=True))
        # Unless it has been erased meanwhile.
        present = bulk.ids_of(Item.objects.filter(pk__among=[item for _, _, item, *_ in failures]))
        failures = [failure for failure in failures if failure[2] in present]
        bulk.insert(Failure, ["job_id", "grader_id", "item_id", "reason", "detail"], failures)
        if self.grader.pk in given:
            self._choose_if_first()
        # Reports tell an item that has failed from one that was never asked.
        Rater.bump_revision([self.grader.pk] if failures else [])
        judgments.add_verdicts(given)

    def wind_up(self) -> None:
        if self.grader.rater.method == Rater.Method.PANEL:
            panels.vote(self.grader, self.extent.items(self.job.project))

    def conclude(self, job: Job) -> None:
        if self.grader.rater.method == Rater.Method.PANEL and job.done:  # it had no verdicts of its own until now
            self._choose_if_first()

    def _choose_if_first(self) -> None:
        if not self.job.params.get("is_candidate"):
            graders.choose_if_first(self.grader.rater)


class DryRunWork(GradeWork):
    """A try is no evidence: what comes of it is shown on its job's page, and stored nowhere else."""

    def save(self, job: Job, results: list[Result]) -> None:
        readable = bulk.ids_of(Response.objects.filter(pk__among=[one.call.task for one in results]).exclude(text=None))
        for result in (one for one in results if one.call.task in readable):
            reply, config = result.reply, result.call.config
            cost = reply and config.cost(*reply.tokens)
            received = storable(result.received) or ("" if result.body is None else _as_text(result.body))
            exchange = {"request": _as_text(result.sent or result.call.request), "reply": received}
            outcome = {"verdicts": result.value or [], "failure": str(result.failure or ""), "cost": cost or None}
            about = {"response": result.call.task, "scale": result.call.subject.scale.text}
            job.exchanges.append({**about, **exchange, **outcome})

    def save_stopped(self, job: Job, results: list[Result]) -> None:
        self.save(job, results)

    def wind_up(self) -> None:
        pass

    def conclude(self, job: Job) -> None:
        job.message = "These verdicts are not kept, so they change no figure."


def _as_text(value: object) -> str:
    """A JSON column would refuse a reply's NUL, and reorder its keys."""
    return storable(json.dumps(value, indent=2, ensure_ascii=False))
