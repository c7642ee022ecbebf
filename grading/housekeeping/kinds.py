"""Each kind of thing that can be renamed, archived and deleted."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet

from grading.analysis import workload
from grading.answering.variants import twin_name
from grading.housekeeping import deleted_projects, references
from grading.housekeeping.keeper import Keeper
from grading.jobs import control
from grading.models import Grader, Job
from grading.trials.models import Encounter
from reviews import judgments
from reviews.core import bulk, deleting
from reviews.core.display import counted
from reviews.core.errors import UserError
from reviews.curation import library, writing
from reviews.datasets import detached, ledger, orphans, penalties, variants
from reviews.exchange import uploads
from reviews.judgments import graders
from reviews.models import (
    Assignment,
    AuditEvent,
    CurationTask,
    Edit,
    Entry,
    Item,
    Judgment,
    Overwritten,
    Project,
    Rater,
    RubricItem,
    Variant,
    Withdrawal,
)
from reviews.people import audit
from reviews.people.access import Right
from reviews.studies import detached_studies


def _counts(*amounts: tuple[QuerySet[Any], str]) -> list[str]:
    return [counted(count, noun) for rows, noun in amounts if (count := rows.count())]


def _each(noun: str, things: Iterable[object]) -> list[str]:
    return [f"the {noun} “{thing}”" for thing in things]


def _worked_on(assignments: QuerySet[Assignment]) -> tuple[QuerySet[Assignment], str]:
    return assignments.filter(
        judgments__isnull=False
    ).distinct(), "submission or draft by a physician,submissions and drafts by physicians"


class RunKeeper(Keeper):
    noun, right = "run", Right.RESEARCH
    archiving = "It leaves the leaderboard, and physicians are no longer given its responses. Labels on it still count."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.runs.all()

    def contents(self) -> list[str]:
        return _counts((self.thing.responses.all(), "response"))

    def resting(self) -> list[str]:
        run, runs = self.thing, self.project.runs
        on_run = Judgment.objects.filter(judgments.is_on_run(run))
        # By ids, since a join with the raters may be planned as a pass over all their judgments.
        is_verdict = Q(rater__in=bulk.ids_of(self.project.raters.graders()))
        replaced = ledger.needed_again(Overwritten.objects.filter(source__project=self.project), "item_id")
        counts = _counts(
            (on_run.filter(is_verdict), "verdict"),
            (on_run.exclude(is_verdict).values("item", "rater").distinct(), "label"),
            (
                Item.objects.filter(response__run=run, pk__among=replaced),
                "item with replaced labels,items with replaced labels",
            ),
            (run.responses.exclude(author=None), "response by a physician,responses by physicians"),
        )
        later = runs.filter(Q(carried_from=run) | Q(started_from=run) | Q(split_from=run)).distinct()
        studies = self.project.studies.filter(cases__response__run=run).distinct()
        aside = ["its being set aside"] if run.set_aside_id else []
        return [*counts, *_each("run", later), *_each("study", studies), *aside]

    def _rename(self, name: str) -> None:
        run, old_twin = self.thing, twin_name(self.thing)
        references.follow(self.project, "run", run.name, name)
        super()._rename(name)
        run.refresh_from_db()
        if not self.project.runs.filter(name=twin_name(run)).exists():
            self.project.runs.filter(name=old_twin).update(name=twin_name(run))

    def _delete(self) -> None:
        deleting.purge(writing.tasks_of(self.thing))
        if detached.is_self_contained(self.thing):
            detached.discard(self.rows())
        else:
            used = orphans.Used(conversations=bulk.ids_of(self.thing.responses.all(), "conversation"))
            used.criteria = bulk.ids_of(Item.objects.filter(response__run=self.thing, rubric_item=None), "criterion")
            super()._delete()
            used.sweep()
        control.delete_orphans(self.project)


class GraderKeeper(Keeper):
    noun = "grader"
    archiving = "That goes for all its versions. Its verdicts are kept, and are no opinion in disputes or blind spots."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.raters.graders().without_repeats()

    def contents(self) -> list[str]:
        return _counts((self.rows(), "version"), (Job.objects.filter(grader__in=self.rows()), "job"))

    def rows(self) -> QuerySet[Any]:
        return self.every(self.project).filter(name=self.thing.name)

    def resting(self) -> list[str]:
        own = self.project.raters.filter(Q(pk__in=self.rows()) | Q(repeat_of__in=self.rows()))
        ids = bulk.ids_of(own)
        panels = Grader.objects.filter(rater__project=self.project, rater__method=Rater.Method.PANEL)
        voting = [panel.rater for panel in panels if ids.intersection(panel.config["members"])]
        verdicts = _counts((Judgment.objects.filter(rater__in=ids), "verdict"))
        return [*verdicts, *_each("panel", voting), *_each("study", self.project.studies.filter(grader__in=ids))]

    def _checked(self, name: str) -> str:
        if Rater.Method.BASELINE in (self.thing.name, name.strip()):
            raise UserError(
                f"“{Rater.Method.BASELINE}” is the name of the built-in grader, and stays so.", about="name"
            )
        return super()._checked(name)

    def _rename(self, name: str) -> None:
        for repeat in self.project.raters.filter(repeat_of__in=self.rows()):
            repeat.name = f"{name}#{repeat.name.rpartition('#')[2]}"
            repeat.save(update_fields=["name"])
        references.follow(self.project, "grader", self.thing.name, name)
        super()._rename(name)

    def _check_archivable(self) -> None:
        """Every report would become another grader's, unasked."""
        others = (
            self.project.raters.with_verdicts()
            .without_repeats()
            .exclude(pk__in=self.rows())
            .exclude(method=Rater.Method.BASELINE)
        )
        if Project.objects.filter(pk=self.project.pk, grader__in=self.rows()).exists() and others.exists():
            raise UserError("It is the project's grader. Make another the project's first, on that one's page.")

    def _after_archiving(self, is_archived: bool) -> None:
        graders.choose_again(self.project)

    def _delete(self) -> None:
        super()._delete()
        graders.choose_again(self.project)


class DatasetKeeper(Keeper):
    noun = "dataset"
    archiving = "That goes for all its versions, and for the runs on them."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.datasets.all()

    def contents(self) -> list[str]:
        rubrics = Entry.objects.filter(dataset__in=self.rows()).values("conversation").distinct()
        return _counts((self.rows(), "version"), (rubrics, "conversation's rubric,conversations' rubrics"))

    def rows(self) -> QuerySet[Any]:
        return self.every(self.project).filter(name=self.thing.name)

    def resting(self) -> list[str]:
        entries = Entry.objects.filter(dataset__in=self.rows())
        is_its_own = Q(params__dataset=self.thing.name) | Q(
            conversation__variant__isnull=False, conversation__in=entries.values("conversation")
        )
        counts = _counts(
            (
                self.project.tasks.filter(is_its_own).exclude(finished=None),
                "task that a physician has done,tasks that physicians have done",
            ),
            (Variant.objects.filter(conversation__project=self.project, dataset=self.thing.name), "variant"),
        )
        published = [f"the publication of {one.exact}" for one in self.rows().exclude(published=None)]
        return [*_each("run", self.project.runs.filter(dataset__in=self.rows())), *published, *counts]

    def _rename(self, name: str) -> None:
        """Its variants' dataset follows, and it keeps a length penalty that went by its old name."""
        old, companion = self.thing.name, variants.companion(self.thing)
        before = {one.pk: penalties.of(one) for one in self.rows()}
        references.follow(self.project, "dataset", old, name)
        super()._rename(name)
        for dataset in self.project.datasets.filter(pk__in=before):
            if penalties.of(dataset) != before[dataset.pk]:
                self.project.datasets.filter(pk=dataset.pk).update(length_penalty=before[dataset.pk] or 0)
        if companion:
            DatasetKeeper(companion, self.member).rename(variants.companion_name(name))

    def _delete(self) -> None:
        deleting.purge(detached.of(self.project).filter(dataset__in=self.rows()))
        used = orphans.Used()
        for rows in Entry.objects.filter(dataset__in=self.rows()), Withdrawal.objects.filter(dataset__in=self.rows()):
            used.conversations |= bulk.ids_of(rows, "conversation")
            used.rubrics |= bulk.ids_of(rows, "rubric")
        used.criteria = bulk.ids_of(RubricItem.objects.filter(dataset__in=self.rows()), "criterion")
        edits = Edit.objects.filter(dataset__in=self.rows())
        used.rubrics |= bulk.ids_of(edits, "before") | bulk.ids_of(edits, "after")
        deleting.purge(self.project.tasks.filter(kind=library.KIND, params__dataset=self.thing.name))
        super()._delete()
        used.sweep()


class StudyKeeper(Keeper):
    noun, right, shares_names = "study", Right.RESEARCH, True
    archiving = "It is closed. Its labels still count, unless you set them aside."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.studies.all()

    def resting(self) -> list[str]:
        return _counts(_worked_on(Assignment.objects.filter(case__study=self.thing)))

    def _after_archiving(self, is_archived: bool) -> None:
        self.rows().update(is_open=False)

    def _delete(self) -> None:
        detached_studies.discard(self.thing)

    def _clear_away(self) -> None:
        detached_studies.clear_away(self.thing.pk)


class ReportKeeper(Keeper):
    noun, right, shares_names = "saved report", Right.RESEARCH, True

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.frozen_reports.defer("outputs")

    def contents(self) -> list[str]:
        return ["its figures as they stood, which cannot be made again"]


class LibraryKeeper(Keeper):
    noun = "consensus criterion"
    archiving = "It joins no further rubric. Those that have it keep it."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.library.all()

    def __str__(self) -> str:
        return f"the {self.noun} “{self.thing}”"

    def resting(self) -> list[str]:
        return _counts((library.entries_with(self.thing).values("conversation").distinct(), "rubric"))

    def _checked(self, name: str) -> str:
        name = "_".join(name.split())
        siblings = self.project.library.filter(theme=self.thing.theme, category=self.thing.category)
        if siblings.filter(name__iexact=name).exclude(pk=self.thing.pk).exists():
            raise UserError(f"Its category already has a criterion named “{name}”.", about="name")
        return name

    def _rename(self, name: str) -> None:
        library.rename(self.member, self.thing, name)


class TrialKeeper(Keeper):
    noun = "trial"
    archiving = "It takes no more data, and its encounters leave the physicians' queue. Its report still opens."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return project.trials.all()

    def contents(self) -> list[str]:
        return ["its protocol", *_counts((self.thing.encounters.all(), "encounter"))]

    def resting(self) -> list[str]:
        """The data of one that ran elsewhere are still there."""
        is_only_copy = not (self.thing.is_retrospective or self.thing.is_copy)
        return _counts((self.thing.encounters.all(), "encounter")) if is_only_copy else []

    def _after_archiving(self, is_archived: bool) -> None:
        deleting.purge(self._tasks().filter(finished=None))

    def _tasks(self) -> QuerySet[CurationTask]:
        return CurationTask.objects.filter(adjudication__encounter__trial=self.thing)

    def _delete(self) -> None:
        deleting.purge(self._tasks())
        deleting.purge(Job.objects.filter(pk=self.thing.job_id))
        super()._delete()


class ProjectKeeper(Keeper):
    noun, shares_names = "project", True
    archiving = "Its physicians are given no more work. Its pages still open."

    @classmethod
    def every(cls, project: Project) -> QuerySet[Any]:
        return Project.objects.filter(pk=project.pk)

    def contents(self) -> list[str]:
        project = self.project
        counts = _counts(
            (project.conversations.all(), "conversation"),
            (project.runs.all(), "run"),
            (Judgment.objects.filter(rater__in=bulk.ids_of(project.raters.physicians())), "label"),
        )
        if verdicts := sum(map(workload.verdict_count, project.raters.graders())):
            counts.append(counted(verdicts, "verdict"))
        counts += _counts((project.trials.all(), "trial"))
        return [*counts, "its audit log"]

    def resting(self) -> list[str]:
        """What was imported is still in its files, and the demo is made up."""
        project = self.project
        if project.is_demo:
            return []
        by_models = project.raters.filter(method__in=[Rater.Method.MODEL, Rater.Method.PANEL])
        return _counts(
            _worked_on(Assignment.objects.filter(case__study__project=project)),
            (project.tasks.exclude(finished=None), "task that a physician has done,tasks that physicians have done"),
            (Judgment.objects.filter(rater__in=bulk.ids_of(by_models)), "verdict by a model,verdicts by models"),
            (Encounter.objects.filter(trial__project=project, trial__is_retrospective=False), "encounter"),
        )

    def _delete(self) -> None:
        uploads.discard_all(self.project, but=[])
        deleted_projects.discard(self.project)
        AuditEvent.objects.create(actor=self.member.user, subject=audit.DELETED, description=f"Deleted {self}")

    def _clear_away(self) -> None:
        deleted_projects.clear_away(self.project, seconds=deleted_projects.SECONDS_TO_WAIT)


# By the name of their model, which is how the audit log knows them.
KEEPERS: dict[str, type[Keeper]] = {
    "run": RunKeeper,
    "rater": GraderKeeper,
    "dataset": DatasetKeeper,
    "study": StudyKeeper,
    "frozenreport": ReportKeeper,
    "consensuscriterion": LibraryKeeper,
    "trial": TrialKeeper,
    "project": ProjectKeeper,
}
