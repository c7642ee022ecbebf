"""A model answers a dataset: a task is a conversation, and what is left is the samples that it lacks."""

from collections import Counter
from typing import Any, ClassVar, NamedTuple

from django.db.models import Avg, Count

from grading.answering.responders import ResponderConfig
from grading.graders import definitions, grading
from grading.jobs import control, specs
from grading.llm import estimates, replies, servers
from grading.llm.calls import Call, Result, breakpoints
from grading.llm.config import ModelConfig
from grading.llm.outcomes import Unreadable
from grading.llm.replies import CHARS_PER_TOKEN, Reply
from grading.models import Failure, Grader, Job, Reasoning
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.core.records import Message, Place, ResponseRecord, default_completion_id, split_preamble
from reviews.datasets import conversations, responses
from reviews.datasets.responses import NewResponse
from reviews.models import Conversation, Project, Run

MAX_SAMPLES = 1000
TYPICAL_ANSWER_TOKENS = 550


class AnswerSpec(specs.JobSpec):
    KIND: ClassVar[str] = "respond"
    run_id: int
    samples: int = 1
    # Only the dataset's first conversations.
    limit: int | None = None
    # The id of the grader to start when it ends.
    then_grade: int | None = None
    # Only the conversations that failed in the job with this id.
    failed_in: int | None = None

    def outline(self) -> specs.Outline:
        run = Run.objects.select_related("responder", "dataset").get(pk=self.run_id)
        if self.samples > MAX_SAMPLES:
            raise UserError(f"Ask for at most {MAX_SAMPLES:,} samples.", about="samples")
        is_confidential = _holds_patient_data(run)
        if self.then_grade:  # so that a grader which cannot do its part is refused before anything is spent
            grader = Grader.objects.get(pk=self.then_grade)
            control.build_job(run.project, grading.spec_for(grader, grading.GradeOptions(run=run, cap=self.cap)))
            for member in definitions.members(grader):
                definitions.config_of(member).cleared(is_confidential)
        is_priced = ResponderConfig.model_validate(run.responder.config).cleared(is_confidential).is_priced
        what = "what had failed of " if self.failed_in else ""
        return specs.Outline(f"Answer {what}{run.dataset} as {run}", [f"run {run.pk}"], is_priced)

    def work(self, job: Job) -> "AnswerWork":
        return AnswerWork(job, self)

    def for_retry(self, job: Job) -> "AnswerSpec":
        return self.model_copy(update={"failed_in": job.pk})

    def still_missing(self, job: Job) -> int:
        return AnswerWork(Job(project=job.project), self.for_retry(job)).plan()[1]


def _holds_patient_data(run: Run) -> bool:
    return Conversation.objects.filter(entries__dataset=run.dataset, may_hold_patient_data=True).exists()


class AnswerSubject(NamedTuple):
    prompt_id: str
    rubric_id: int
    preamble: list[Message] | None


def estimate(project: Project, spec: AnswerSpec) -> estimates.CostEstimate:
    work = spec.work(control.build_job(project, spec))
    length = work.run.responses.aggregate(mean=Avg("length"))["mean"]
    return estimates.estimate(work, length / CHARS_PER_TOKEN if length else TYPICAL_ANSWER_TOKENS)


class AnswerWork:
    def __init__(self, job: Job, spec: AnswerSpec) -> None:
        self.job, self.spec = job, spec
        self.run = Run.objects.select_related("responder", "dataset").get(pk=spec.run_id)
        self.config = ResponderConfig.model_validate(self.run.responder.config)

    def configs(self) -> list[ModelConfig]:
        servers.check(self.config.base_url, by_operator=self.run.responder.by_operator)
        return [self.config.cleared(_holds_patient_data(self.run))]

    def _lacking(self, conversation_ids: list[int]) -> dict[int, int]:
        """A call that has failed waits for the next job. A conversation may be withheld or erased at any time."""
        present = Conversation.objects.filter(pk__among=conversation_ids).exclude(messages=[])
        conversation_ids = sorted(bulk.ids_of(present.exclude(pk__in=conversations.withheld(self.run.project))))
        settled: Counter[int] = Counter()
        for query in [self.run.responses.all(), *([self.job.failures.all()] if self.job.pk else [])]:
            among = query.filter(conversation__among=conversation_ids)
            settled.update(dict(among.values_list("conversation").annotate(n=Count("pk"))))
        samples = self.spec.samples
        return {pk: samples - settled[pk] for pk in conversation_ids if settled[pk] < samples}

    def plan(self) -> tuple[list[int], int]:
        assert self.run.dataset
        ids = self.run.dataset.entries.order_by("pk").values_list("conversation", flat=True)
        failed = Failure.objects.filter(job=self.spec.failed_in)
        lacking = self._lacking(
            list(bulk.ids_of(failed, "conversation") if self.spec.failed_in else ids[: self.spec.limit])
        )
        return sorted(lacking), sum(lacking.values())

    def calls(self, keys: list[int]) -> list[Call]:
        assert self.run.dataset
        lacking, calls = self._lacking(keys), []
        entries = self.run.dataset.entries.filter(conversation__in=lacking)
        about = "conversation__prompt_id", "conversation__messages", "conversation__may_hold_patient_data"
        for pk, rubric, prompt_id, turns, is_confidential in entries.values_list("conversation", "rubric", *about):
            config = self.config.cleared(is_confidential)
            system: list[Message] = (
                [{"role": "system", "content": self.config.system_prompt}] if self.config.system_prompt else []
            )
            subject = AnswerSubject(prompt_id, rubric, system + split_preamble(turns)[0] if system else None)
            request = config.request(system + turns)
            lead, *followers = samples = [Call(config, request, subject, task=pk) for _ in range(lacking[pk])]
            shared = lead.chars if followers else 0
            ends = breakpoints(lead.text, shared_by_job=len(config.system_prompt), shared_by_task=shared)
            for sample in samples:
                sample.breakpoints = ends
            lead.followers = followers
            calls.append(lead)
        return calls

    def read(self, call: Call, reply: Reply) -> tuple[str, str]:
        """The answer and how it ended. What the model did is an answer, however poor; what the server did is not."""
        if reply.refusal or reply.finish_reason == replies.FILTERED:
            return reply.text or reply.refusal, "refused"
        if reply.finish_reason == replies.CUT_OFF:
            return reply.text or "", "cut off"
        if not reply.text and not reply.finish_reason:
            raise Unreadable("The reply has no answer, and does not say that the model finished.")
        return reply.text or "", "answered" if (reply.text or "").strip() else "empty"

    def save(self, job: Job, results: list[Result]) -> None:
        wanted = self._lacking([result.call.task for result in results])
        Failure.objects.bulk_create(
            Failure(job=job, conversation_id=result.call.task, reason=failure.reason, detail=failure.detail)
            for result in results
            if (failure := result.failure) and result.call.task in wanted
        )
        lacking = Counter(self._lacking([result.call.task for result in results]))
        seen = Counter(self.run.responses.filter(conversation__among=lacking).values_list("completion_id", flat=True))
        new, thoughts = [], []
        for result in results:
            conversation_id = result.call.task
            # A worker that stalled past its lease may bring a sample that another has since made.
            if result.failure or not result.reply or lacking[conversation_id] < 1:
                continue
            lacking[conversation_id] -= 1
            record = self._record(result, result.reply)
            new.append(NewResponse(record, seen[record.completion_id], conversation_id, result.call.subject.rubric_id))
            seen[record.completion_id] += 1
            thoughts.append(result.reply.reasoning)
        stored = zip(responses.add(self.run, new), thoughts, strict=True)
        Reasoning.objects.bulk_create(Reasoning(response_id=pk, text=text) for pk, text in stored if text)

    def _record(self, result: Result, reply: Reply) -> ResponseRecord:
        (text, ending), (prompt_id, _, preamble) = result.value, result.call.subject
        tokens = reply.input_tokens, reply.cached_tokens, reply.output_tokens
        usage: dict[str, Any] = dict(zip(["input_tokens", "input_cached_tokens", "output_tokens"], tokens, strict=True))
        usage |= {
            "cost": self.config.cost(*reply.tokens) if self.config.is_priced else None,
            "seconds": result.seconds,
            "ending": ending,
        }
        return ResponseRecord(
            Place(prompt_id, "response", 1), prompt_id, default_completion_id(prompt_id, text), text, preamble, usage
        )

    def conclude(self, job: Job) -> None:
        if Grader.objects.filter(pk=self.spec.then_grade or 0).exists():
            options = grading.GradeOptions(run=self.run, concurrency=job.concurrency, cap=job.cap_left)
            spec = grading.spec_for(Grader.objects.get(pk=self.spec.then_grade), options)
            job.following = control.start(job.project, spec, is_attended=job.is_attended, is_automatic=True)
