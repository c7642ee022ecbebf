"""What is read before a transaction, or written in many, is right whatever happens in between."""

import pytest
from django.db import connection

from grading.analysis import workload
from grading.graders import definitions, grading
from grading.graders.work import GradeWork
from grading.housekeeping import erasing, leftovers, traces
from grading.housekeeping.kinds import RunKeeper
from grading.jobs import control, worker
from grading.models import Job, JobChunk
from reviews import judgments
from reviews.core import deleting, disk
from reviews.core.errors import UserError
from reviews.curation import carrying, editing
from reviews.datasets import detached, reading_first, withholding
from reviews.exchange import undoing
from reviews.judgments import exposure, graders
from reviews.models import Assignment, Exposure, Item, Judgment, Outcome, Project, Response, Run
from reviews.studies import adjudication, opening
from tests.support import rows
from tests.support.curation import Editor
from tests.support.desk import Desk
from tests.support.files import allresults, graded, json_lines
from tests.support.grading import right
from tests.support.snapshots import every_export
from tests.support.turns import Killed, kill


@pytest.fixture
def import_run(bring):
    bring(json_lines(rows.conversation(n) for n in range(3)))

    def run(name, grader="g"):
        answers = [graded(rows.answered(n, completion_id=f"{name}{n}"), True, True, False) for n in range(3)]
        return bring(allresults(answers), "--run", name, "--grader", grader)

    return run


@pytest.fixture
def carry(import_run, project, admin):
    import_run("a")
    Editor(admin, "q1").save(text0="Other")
    project.refresh_from_db()
    return lambda: carrying.carry(project.runs.get(name="a"), project.datasets.latest("pk"))


def test_reading_is_repeated_until_no_write_action_comes_between(project):
    def reading(disturbed):
        times = iter(range(10))

        def read():
            if (time := next(times)) < disturbed:
                project.bump_revision()
            return time

        with reading_first.after_reading(project, read) as found:
            return found

    assert [reading(0), reading(2), reading(10)] == [0, 2, reading_first.TRIES]


def test_project_that_is_deleted_during_the_reading_gives_a_message(project):
    def read():
        Project.objects.filter(pk=project.pk).update(is_deleted=True)

    with pytest.raises(UserError, match="has been deleted"), reading_first.after_reading(project, read):
        pass


def test_copy_that_a_kill_left_half_made_shows_nowhere_and_is_cleared(carry, between_turns, project, admin):
    before, count = every_export(), Judgment.objects.count()
    between_turns(carrying, kill)
    with pytest.raises(Killed):
        carry()
    assert Judgment.objects.count() > count == workload.verdict_count(project.raters.graders().get())
    assert every_export() == before
    for page in "runs/", "archive/", f"rubrics/{project.conversations.earliest('pk').pk}/":
        assert "a (v2)" not in admin.get(f"/projects/p/{page}").text
    first_look = leftovers.clear_runs({})
    assert detached.of(project).exists()
    assert leftovers.clear_runs(first_look) == {}
    assert Judgment.objects.count() == count


def test_half_made_copy_has_no_dispute_and_no_part_in_an_edit(carry, between_turns, project):
    Judgment.objects.update(outcome=Outcome.CANNOT_JUDGE)
    ties = adjudication.disputes(project)
    between_turns(carrying, kill)
    with pytest.raises(Killed):
        carry()
    assert adjudication.disputes(project) == ties != {}
    entry = project.datasets.latest("pk").entries.get(conversation__prompt_id="q0")
    assert editing.impact(entry, []).responses == 1


def test_conversation_withheld_during_a_carry_leaves_no_copy(carry, between_turns, project, admin):
    last, member = project.conversations.get(prompt_id="q2"), admin.member
    between_turns(carrying, lambda: withholding.withhold(last, member.rater_id, "", actor=member.user))
    with pytest.raises(UserError, match="changed meanwhile"):
        carry()
    assert (Run.objects.count(), Response.objects.count()) == (1, 3)


def test_whoever_sees_verdicts_during_a_carry_has_seen_them_on_the_copy(carry, between_turns, admin):
    first = Response.objects.earliest("pk")
    between_turns(carrying, lambda: exposure.record(admin.member.rater_id, [first.pk], route="report"))
    assert Exposure.objects.filter(response__run=carry()).get().response.completion_id == first.completion_id


def test_undo_that_is_killed_has_taken_effect_and_is_finished_later(import_run, between_turns, project, command):
    import_run("a")
    before = every_export()
    import_run("b", "second")
    between_turns(detached, kill)
    with pytest.raises(Killed):
        command("undo_import", "--project", "p")
    assert [run.name for run in project.runs.all()] == ["a"]
    between_turns(detached, lambda: None)
    leftovers.clear_runs({})
    connection.check_constraints()
    assert (every_export(), Run.objects.count(), project.raters.graders().count()) == (before, 1, 1)


def test_verdict_that_arrives_while_an_undo_reads_keeps_the_import(import_run, project, monkeypatch, command):
    import_run("a")
    grader, read = definitions.define(project, "live", {"model": "m"}), undoing._checked_extent

    def read_then_grade(entry):
        extent = read(entry)
        judgments.add_verdicts({grader.pk: {Item.objects.earliest("pk").pk: (1, "")}})
        return extent

    monkeypatch.setattr(undoing, "_checked_extent", read_then_grade)
    with pytest.raises(UserError, match="1 verdict by live"):
        undoing.undo(project.imports.latest("pk"))


def test_deleted_run_leaves_no_row(load, project, admin):
    load([rows.answered(n) for n in range(3)], "--run", "a")
    RunKeeper(project.runs.get(), admin.member).delete_for_good()
    assert (Run.objects.count(), Item.objects.count(), project.conversations.count()) == (0, 0, 3)


def test_job_is_planned_outside_a_transaction_and_over_what_a_kill_left(import_run, project, model_server, monkeypatch):
    import_run("a")
    model_server.answer, depths, plan = right, [], GradeWork.plan
    grader = definitions.define(project, "live", {"model": "m"})
    job = control.start(project, grading.spec_for(grader, grading.GradeOptions()))
    JobChunk.objects.bulk_create(JobChunk(job=job, key=key) for key in (Response.objects.earliest("pk").pk, 0))
    monkeypatch.setattr(GradeWork, "plan", lambda work: depths.append(len(connection.atomic_blocks)) or plan(work))
    worker.work(job.pk)
    job.refresh_from_db()
    assert depths == [len(connection.atomic_blocks)]
    assert (job.state, job.total, job.done, len(model_server.received)) == (Job.State.DONE, 9, 9, 9)


def test_job_pauses_when_only_the_room_for_saves_is_left(import_run, project, model_server, monkeypatch):
    import_run("a")
    grader = definitions.define(project, "live", {"model": "m"})
    job = control.start(project, grading.spec_for(grader, grading.GradeOptions()))
    monkeypatch.setattr(disk, "spare", lambda: -1)
    worker.work(job.pk)
    job.refresh_from_db()
    assert (job.state, job.message, model_server.received) == (Job.State.PAUSED, disk.NO_ROOM, [])


def test_estimate_from_each_runs_counts_is_that_from_all_items(import_run, project, model_server):
    import_run("a")
    import_run("b")
    grader = definitions.define(project, "live", {"model": "m"})
    spec = grading.spec_for(grader, grading.GradeOptions())
    assert workload.estimate(project, spec).units == 18
    judgments.add_verdicts({grader.pk: dict.fromkeys(sorted(Item.objects.values_list("pk", flat=True))[:4], (1, ""))})
    assert workload.estimate(project, spec) == grading.estimate(project, spec)
    assert workload.estimate(project, spec).units == 14


def test_version_with_the_most_verdicts_stands_for_its_grader(import_run, project, model_server):
    import_run("a")
    items = sorted(Item.objects.values_list("pk", flat=True))
    old, new = (definitions.define(project, "live", {"model": model}) for model in "mn")
    judgments.add_verdicts({old.pk: dict.fromkeys(items, (1, "")), new.pk: dict.fromkeys(items[:2], (1, ""))})
    assert [one.exact for one in graders.independent(project)] == ["g@1", "live@1"]


def test_large_sqlite_file_is_rewritten_after_an_erasure_once_physicians_rest(import_run, project, join, monkeypatch):
    import_run("a")
    opening.open_study(project, opening.StudyPlan())
    Desk(join("ann")).take()
    rewrites, is_sqlite = [], connection.vendor == "sqlite"
    monkeypatch.setattr(deleting, "leave_no_trace", lambda: rewrites.append(1))
    monkeypatch.setattr(traces, "SMALL", 0)
    erasing.clear_files(project)
    traces.clear_if_due()
    assert (traces.is_due(), rewrites) == ((True, []) if is_sqlite else (False, [1]))
    Assignment.objects.update(expires=project.studies.get().created)
    traces.clear_if_due()
    assert (traces.is_due(), rewrites) == (False, [1])


def test_sqlite_file_is_not_rewritten_into_the_room_for_saves(project, monkeypatch):
    rewrites, is_sqlite = [], connection.vendor == "sqlite"
    monkeypatch.setattr(deleting, "leave_no_trace", lambda: rewrites.append(1))
    with monkeypatch.context() as short:
        short.setattr(disk, "spare", lambda: 1000)
        traces.clear()
        traces.clear_if_due()
        assert (traces.why_put_off(), rewrites) == ((traces.NO_ROOM, []) if is_sqlite else ("", [1]))
    traces.clear_if_due()
    assert (traces.why_put_off(), rewrites) == ("", [1])
