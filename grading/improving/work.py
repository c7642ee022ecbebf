"""The calls that a search makes: for a grader's verdicts, for a proposal, and for a proposal's verdicts."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, QuerySet

from grading.graders import definitions
from grading.graders.config import GraderConfig
from grading.graders.work import Extent, GradeWork
from grading.improving import prompts
from grading.improving.evidence import Disagreement
from grading.llm import config, servers
from grading.llm.calls import Call, Result
from grading.llm.config import ModelConfig
from grading.llm.outcomes import CallFailed
from grading.llm.replies import Reply
from grading.models import Failure, Improvement, Job, Proposal, ProposalVerdict
from reviews.core import bulk
from reviews.core.errors import UserError
from reviews.models import Item, Rater


class ChosenItems(Extent):
    ids: tuple[int, ...]

    @property
    def is_of_few_items(self) -> bool:
        return True

    def within_limits(self, items: QuerySet[Item]) -> QuerySet[Item]:
        return items.filter(pk__among=self.ids)


def prompt_of(improvement: Improvement) -> str:
    """The one that it starts from."""
    return str(getattr(definitions.config_of(improvement.old.grader), improvement.setting))


def settings_with(improvement: Improvement, text: str) -> GraderConfig:
    return config.build(GraderConfig, improvement.old.grader.config | {improvement.setting: text})


class VersionWork(GradeWork):
    """A version's own verdicts. The job has no one grader, so that what it spends is in no grader's price."""

    def __init__(self, job: Job, grader: Rater, item_ids: Sequence[int]) -> None:
        super().__init__(Job(project=job.project, grader=grader), ChosenItems(ids=tuple(item_ids)))
        self.job = job


class ScoringWork(VersionWork):
    """The old grader with a proposed prompt. A proposal that is not saved yet can be estimated."""

    def __init__(self, job: Job, improvement: Improvement, proposal: Proposal, item_ids: Sequence[int]) -> None:
        super().__init__(job, improvement.old, item_ids)
        self.proposal = proposal
        self.members = {
            improvement.old_id: settings_with(improvement, proposal.text).model_copy(update={"batch": False})
        }

    def _left(self, items: QuerySet[Item], grader_id: int) -> QuerySet[Item]:
        asked = ProposalVerdict.objects.filter(proposal=self.proposal.pk or 0, item=OuterRef("pk"))
        return items.filter(~Exists(asked))

    def save(self, job: Job, results: list[Result]) -> None:
        about = [pk for result in results for pk in result.call.subject.item_ids]
        # One may have been erased or withheld meanwhile.
        present = bulk.ids_of(Item.objects.filter(pk__among=about, response__text__isnull=False))
        verdicts, failures = [], []
        for result in results:
            for n, pk in enumerate(result.call.subject.item_ids):
                if pk not in present:
                    continue
                if failure := result.failure:
                    failures.append(Failure(job=job, item_id=pk, reason=failure.reason, detail=failure.detail))
                level, explanation = (None, "") if failure else result.value[n]
                verdicts.append(
                    ProposalVerdict(proposal=self.proposal, item_id=pk, level=level, explanation=explanation)
                )
        Failure.objects.bulk_create(failures)
        ProposalVerdict.objects.bulk_create(verdicts, ignore_conflicts=True)


class ProposingWork:
    """One call, which leaves a `Proposal` whatever comes of it."""

    def __init__(
        self,
        improvement: Improvement,
        model: ModelConfig,
        *,
        by_operator: bool,
        prompt: str,
        cases: Sequence[Disagreement],
        tried: Sequence[str],
    ) -> None:
        self.improvement, self.prompt, self.cases, self.tried = improvement, prompt, cases, tried
        servers.check(model.base_url, by_operator=by_operator)
        # What it wrote in an earlier round comes back to it in the prompt.
        reads_patient_data = ChosenItems(ids=tuple(improvement.tuning_items)).holds_patient_data(
            improvement.old.project
        )
        self.model = model.cleared(
            reads_patient_data or definitions.config_of(improvement.old.grader).confidential_prompt
        )

    def configs(self) -> list[ModelConfig]:
        return [self.model]

    def plan(self) -> tuple[list[int], int]:
        return [0], 1

    def calls(self, keys: list[int]) -> list[Call]:
        request = self.model.request(prompts.ask(self.prompt, self.cases, self.tried))
        own = definitions.config_of(self.improvement.old.grader)
        if own.structured and (own.base_url, own.model) == (self.model.base_url, self.model.model):
            request["response_format"] = prompts.REPLY_FORMAT
        return [Call(self.model, request, None)]

    def read(self, call: Call, reply: Reply) -> str:
        text = prompts.revised(self.prompt, reply.whole_text(), self.cases)
        if text.split() in (known.split() for known in [prompt_of(self.improvement), self.prompt, *self.tried]):
            raise CallFailed("The proposal is nothing new", "It leaves a prompt that has been scored already.")
        try:
            settings_with(self.improvement, text)
        except UserError as error:
            raise CallFailed("The proposal breaks the prompt", str(error)) from None
        if not text:
            raise CallFailed("The proposal breaks the prompt", "It removes all of it.")
        return text

    def save(self, job: Job, results: list[Result]) -> None:
        for result in results:
            if failure := result.failure:
                Failure.objects.create(job=job, reason=failure.reason, detail=f"From the proposer. {failure.detail}")
                self.improvement.proposals.create(problem=failure.reason)
            else:
                self.improvement.proposals.create(text=result.value)

    def conclude(self, job: Job) -> None:
        pass
