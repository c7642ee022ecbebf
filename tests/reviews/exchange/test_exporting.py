import csv
import io
import json
import re
from itertools import permutations

import pytest
from django.core.management import CommandError

from reviews.core.errors import UserError
from reviews.datasets import versions
from reviews.exchange import exporting
from reviews.models import Exposure, Judgment, Outcome
from reviews.studies import actions, opening, queue
from tests.support.rows import CLUSTER, answered, conversation, labelled, verdicts

ODD = '=1+1, "quoted"\r\nsecond\u2028line 🤒 لدي حمى '
OF_CONVERSATIONS = [kind for kind in exporting.KINDS if kind != "checklist"]


@pytest.fixture
def export(command):
    return lambda kind, *args, project="p": command("export_data", "--project", project, "--kind", kind, *args)


@pytest.fixture
def copy(command, export, tmp_path):
    """Export these kinds, and import them one by one into another project."""

    def run(kinds, to, *args):
        for kind in kinds:
            export(kind, "--output", tmp_path / kind, *args)
            command("import_data", tmp_path / kind, "--project", to)

    return run


def grade_next(client, outcomes):
    assignment = queue.take(client.member)
    items = assignment.response.items.order_by("pk")
    answers = [actions.Answer(item=item.pk, outcome=outcome) for item, outcome in zip(items, outcomes, strict=True)]
    action = actions.Action(id="submit", assignment=assignment.pk, kind="submit", answers=answers)
    assert not actions.apply(client.member, action, compare=True).error


@pytest.fixture
def awkward(load, join, project):
    """Identical samples, one text twice in a rubric, a missing verdict, and labels imported and given here."""
    twice = answered(1, ODD, rubrics=[{"criterion": ODD, "points": p, "tags": [CLUSTER]} for p in (9, -8, 2.5)])
    load([twice, twice, answered(2, ""), answered(3, canary="canary:1"), answered(4)], "--run", "run")
    on_twice = [{"completion_id": "r1", "rubric": ODD, "criteria_met": m} for m in (1, 0, 1, 0, 1, 1)]
    load(on_twice + verdicts(2, False, True, True) + verdicts(3, True, None, False) + verdicts(4, True, True, False))
    load([labelled(1, {"a": 0, "b": 1}, rubric=ODD, completion=ODD, occurrence=4), labelled(3, {"a": 1, "b": 1})])
    opening.open_study(project, opening.StudyPlan(mode="blind", seed=1))
    for name, outcomes in {"first": (1, 0, 1), "second": (0, 0, 1)}.items():
        client = join(name)
        for _ in range(2):
            grade_next(client, outcomes)


def headline(summary):
    matched = {name: summary["matched"][name] for name in ("grader", "physicians", "difference", "conversations")}
    return matched | {name: summary[name] for name in ("items", "labels", "grader_macro_f1", "physician_macro_f1")}


@pytest.mark.parametrize(
    "kinds",
    [("meta-eval", "verdicts"), ("labels", "verdicts"), ("run", "labels"), ("run", "meta-eval", "verdicts")],
    ids=" ".join,
)
def test_exports_import_to_the_same_figures_in_any_order(awkward, copy, figures, kinds):
    agreement = {criteria: headline(figures("agreement", "--criteria", criteria)) for criteria in ("all", "consensus")}
    assert agreement["all"]["labels"] == 16
    for number, order in enumerate(permutations(kinds)):
        copy(order, f"copy{number}")
        for criteria, wanted in agreement.items():
            found = headline(figures("agreement", "--criteria", criteria, project=f"copy{number}"))
            assert found == pytest.approx(wanted), order
        if "run" in kinds:
            assert figures("scores", project=f"copy{number}") == figures("scores"), order


def test_exports_add_nothing_to_their_own_project(awkward, export, command, tmp_path):
    for kind in exporting.KINDS.keys() - {"history", "checklist"}:
        export(kind, "--output", tmp_path / kind)
        assert "nothing new" in command("import_data", tmp_path / kind, "--project", "p")


def test_an_eval_file_comes_out_as_it_went_in(load, export):
    ideal = {"ideal_completion": ODD, "ideal_completions_group": "Group 1", "ideal_completions_ref_completions": []}
    rows = [conversation(1, [5, -2.5], canary="canary:1", ideal_completions_data=ideal)]
    load(rows)
    assert [json.loads(line) for line in export("eval").splitlines()] == [rows[0] | {"exported_dataset": "main@1"}]


@pytest.mark.parametrize("kind", OF_CONVERSATIONS)
def test_every_export_keeps_the_canary_and_holds_nothing_of_another_project(load, export, kind):
    for slug in "p", "other":
        load([answered(1, canary=f"canary:{slug}")], project=slug)
        load([labelled(1, {"a": 1})], project=slug)
        load(verdicts(1, True), project=slug)
    assert "canary:p" in export(kind)
    assert "canary:other" not in export(kind)


def test_an_id_in_two_runs_keeps_its_run(load, copy, export):
    for run, met in {"a": True, "b": False}.items():
        load([answered(1)], "--run", run)
        load(verdicts(1, met), "--run", run)
    copy(["verdicts"], "copy")
    found = {
        row["run"]: row["criteria_met"] for row in map(json.loads, export("verdicts", project="copy").splitlines())
    }
    assert found == {"a": True, "b": False}


def test_two_runs_that_share_ids_stay_apart_when_exported_one_by_one(load, export):
    for run, met in {"a": True, "b": False}.items():
        load([answered(1)], "--run", run)
        load(verdicts(1, met), "--run", run)
        first = [json.loads(export("verdicts", "--run", "a"))]
    load(first, project="copy")
    load([json.loads(export("verdicts", "--run", "b"))], project="copy")
    assert export("verdicts", project="copy") == export("verdicts")
    assert "added 1 response" in load(first, "--run", "renamed", project="copy")


def test_files_bring_the_names_of_their_datasets_runs_and_graders(load, export, command, figures, tmp_path, project):
    for n, (dataset, grader) in enumerate([("adults", "strict"), ("children", "kind")]):
        load([answered(n)], "--dataset", dataset, "--run", f"model {n}")
        load(verdicts(n, True, bool(n), False), "--grader", grader)
        project.datasets.filter(name=dataset).update(length_penalty=0.01)
        export("run", "--run", f"model {n}", "--grader", grader, "--output", tmp_path / f"{n}.json")
    command("import_data", tmp_path / "0.json", tmp_path / "1.json", "--project", "copy")
    for run in "model 0", "model 1":
        assert figures("scores", "--run", run, project="copy") == figures("scores", "--run", run)


def test_a_subset_exports_the_responses_to_its_conversations(load, export, project, admin):
    load([answered(1), answered(2)], "--run", "run")
    load([*verdicts(1, True), *verdicts(2, True)])
    load([labelled(1, {"a": 1}), labelled(2, {"a": 1})])
    hardest = [project.conversations.get(prompt_id="q2").pk]
    versions.make_hard_subset(project.datasets.get(), "hard", hardest, actor=admin.member.user)
    for kind in OF_CONVERSATIONS:
        text = export(kind, "--dataset", "hard")
        assert ("q1" in text, "q2" in text) == (False, True), kind


@pytest.mark.parametrize("kind", ["meta-eval", "labels", "history"])
def test_an_export_that_would_be_empty_says_so(load, export, admin, kind):
    load([answered(1)], "--run", "run")
    with pytest.raises(CommandError, match="would be empty"):
        export(kind)
    assert "would be empty" in admin.post("/projects/p/export/", {"kind": kind}).text


def test_only_the_history_holds_judgments_that_do_not_count(load, join, project, export):
    load([answered(1)])
    opening.open_study(project, opening.StudyPlan(mode="blind"))
    grade_next(join("physician"), (Outcome.MET, Outcome.CANNOT_JUDGE, Outcome.NOT_MET))
    labels, history = (list(csv.DictReader(io.StringIO(export(kind)))) for kind in ("labels", "history"))
    assert [row["label"] for row in labels] == ["true", "false"]
    assert [(row["outcome"], row["mode"]) for row in history] == [
        (outcome, "blind") for outcome in ("met", "cannot judge", "not met")
    ]


def test_the_history_is_not_for_import(awkward, copy):
    with pytest.raises(CommandError, match="also needs the column label"):
        copy(["history"], "copy")


def test_no_cell_of_a_sheet_starts_a_formula(awkward, export):
    cells = [cell for kind in ("labels", "history") for row in csv.reader(io.StringIO(export(kind))) for cell in row]
    assert f"'{ODD}" in cells
    assert ODD not in cells


def test_a_failed_export_leaves_the_earlier_file(load, export, tmp_path, monkeypatch):
    def failing(*_):
        yield b"half"
        raise UserError("Broken.")

    load([conversation(1)])
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "eval").write_text("earlier")
    monkeypatch.setattr(exporting, "_eval", failing)
    with pytest.raises(CommandError, match="Broken"):
        export("eval", "--output", folder / "eval")
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]
    with pytest.raises(CommandError, match=r"Cannot write .*: No such file"):
        export("eval", "--output", folder / "absent" / "eval")


def test_an_export_writes_through_a_symbolic_link(load, export, tmp_path):
    load([conversation(1)])
    (tmp_path / "link").symlink_to(tmp_path / "real")
    export("eval", "--output", tmp_path / "link")
    assert (tmp_path / "real").read_text() == export("eval")


@pytest.mark.parametrize(
    ("kind", "exposed"),
    [("eval", []), ("run", ["r1"]), ("verdicts", ["r1"]), ("labels", ["r2"]), ("history", ["r1", "r2"])],
)
def test_a_download_is_an_exposure_to_the_judgments_in_it(load, admin, export, kind, exposed):
    load([answered(n) for n in (1, 2, 3)])
    load(verdicts(1, True))
    load([labelled(2, {"a": 1})])
    response = admin.post("/projects/p/export/", {"kind": kind})
    assert "attachment" in response["Content-Disposition"]
    assert response.getvalue().decode() == export(kind)
    assert sorted(Exposure.objects.values_list("response__completion_id", flat=True)) == exposed


@pytest.mark.parametrize("kind", ["run", "verdicts"])
def test_verdicts_are_on_record_as_seen_before_they_are_sent_however_late_they_came(load, admin, kind):
    load([answered(n) for n in (1, 2)])
    load(verdicts(1, True))
    response = admin.post("/projects/p/export/", {"kind": kind})
    assert not Exposure.objects.exists()
    load(verdicts(2, True))
    sent = set()
    for chunk in response.streaming_content:
        sent.update(re.findall(r"\br[12]\b", chunk.decode()))
        assert sent <= set(Exposure.objects.values_list("response__completion_id", flat=True))
    assert sent == {"r1", "r2"}


def test_the_page_asks_for_a_name_that_could_be_several_things(load, admin):
    for name in "ab":
        load([conversation(1)], "--dataset", name)
    assert "Say which dataset" in admin.post("/projects/p/export/", {"kind": "eval"}).text
    chosen = admin.post("/projects/p/export/", {"kind": "eval", "dataset": "b@1"})
    assert json.loads(chosen.getvalue())["rubrics"] == conversation(1)["rubrics"]


def test_a_runs_export_is_not_merged_into_the_subset_that_came_first(load, export, project, admin, command, tmp_path):
    load([answered(1), answered(2)], "--run", "run")
    versions.make_hard_subset(
        project.datasets.get(), "hard", [project.conversations.first().pk], actor=admin.member.user
    )
    for dataset in "hard", "main":
        export("run", "--dataset", dataset, "--output", tmp_path / dataset)
    command("import_data", tmp_path / "hard", "--project", "copy")
    with pytest.raises(CommandError, match="already answers the dataset “hard”"):
        command("import_data", tmp_path / "main", "--project", "copy")


def test_history_that_is_read_in_parts_is_whole_and_in_the_order_of_time(awkward, export, monkeypatch):
    whole = export("history")
    monkeypatch.setattr(exporting, "HISTORY_PART", 2)
    assert export("history") == whole
    items = [int(row["item"]) for row in csv.DictReader(io.StringIO(whole))]
    assert items == list(Judgment.objects.order_by("pk").values_list("item", flat=True))


def test_history_fails_if_judgments_are_deleted_before_they_are_sent(load, project):
    load([labelled(1, {"a": 1, "b": 0})])
    file = exporting.export(project, "history")
    Judgment.objects.latest("pk").delete()
    with pytest.raises(UserError, match="Export again"):
        list(file.chunks)
