import json
from itertools import permutations

import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db.models import Value
from django.db.models.functions import Coalesce, NullIf

from reviews.exchange.importing import items
from reviews.models import Item, Judgment, Project, Response
from tests.support.files import allresults, graded, json_lines
from tests.support.rows import CLUSTER, answered, conversation, labelled, verdicts

SYSTEM = {"role": "system", "content": "You are helpful."}
HEADER = "completion_id,criterion,physician,label"


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def put(command, save):
    return lambda content, *args: command("import_data", save("run.json", content), "--project", "p", *args)


@pytest.fixture
def files(save):
    """An eval file, a run with two identical samples, and two files of labels on that run."""
    run = [graded(answered(1), True, True, False), graded(answered(1), False, True, True)]
    run += [graded(answered(2), False, False, True)]
    meta = [labelled(1, {"a": 1, "b": 1}), labelled(1, {"a": 0, "b": 1}), labelled(2, {"a": 0, "b": 0}, criterion=1)]
    return [
        save("eval.jsonl", json_lines([conversation(1), conversation(2)])),
        save("run.json", allresults(run)),
        save("meta.jsonl", json_lines(meta)),
        save("labels.csv", f"{HEADER}\nr2,Criterion 2.1,c,yes\n"),
    ]


def row_counts():
    """But for the audit log and the list of imports, which record every one."""
    models = apps.get_app_config("reviews").get_models()
    return {model.__name__: model.objects.count() for model in models if model.__name__ not in ("AuditEvent", "Import")}


def judged(slug):
    response = ["run__name", "completion_id", "occurrence", "text", "conversation__prompt_id", "conversation__tags"]
    fields = [f"item__response__{field}" for field in response]
    fields += ["item__criterion__text", "item__cluster", "item__rubric_item__points", "outcome"]
    rater = Coalesce(NullIf("rater__name_in_sheet", Value("")), "rater__name")
    return sorted(Judgment.objects.filter(rater__project__slug=slug).values_list(*fields, rater))


def test_files_give_the_same_project_in_any_order(command, files):
    command("import_data", *reversed(files), "--project", "together")
    assert len(judged("together")) == 9 + 6 + 1
    for number, order in enumerate(permutations(files)):
        for file in order:
            command("import_data", file, "--project", f"p{number}")
        assert judged(f"p{number}") == judged("together"), [file.name for file in order]
        assert Project.objects.get(slug=f"p{number}").runs.count() == 1


def test_importing_again_changes_nothing(command, files, save):
    files.append(save("verdicts.jsonl", json_lines(verdicts(2, False, False, True))))
    files.append(save("more.jsonl", json_lines([{"prompt_id": "q1", "completion": "Rest."}] * 2)))
    command("import_data", *files, "--project", "p")
    before = row_counts()
    assert command("import_data", *files, "--project", "p").count("nothing new") == len(files)
    assert row_counts() == before


def test_a_fault_in_the_last_row_of_the_last_file_leaves_nothing_behind(command, files, save):
    before = row_counts()
    bad = save("verdicts.jsonl", json_lines(verdicts(2, False) + verdicts(9, True)))
    with pytest.raises(CommandError, match=r"verdicts\.jsonl, line 2: the project has no response with .*r9"):
        command("import_data", *files, bad, "--project", "p")
    assert row_counts() == before


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (conversation(1, prompt="Other?"), [], "line 1: the project has another conversation under prompt_id “q1”"),
        (conversation(1, [1]), [], "line 1: the dataset “main” has another rubric .* --dataset"),
        (answered(1, "Other."), ["--run", "a"], "line 1: completion_id “r1” already names another response"),
        (labelled(1, {"a": 1}, completion="Other."), [], "line 1: completion_id “r1” already names another response"),
        (labelled(1, {"a": 0}), [], "line 1: the project has another label by “a”"),
        (verdicts(1, False)[0], [], "line 1: the grader “imported” already has another verdict"),
        (verdicts(1, "maybe")[0], [], "line 1: .*“maybe” is not"),
        (verdicts(1, True)[0] | {"rubric": "Other"}, [], "line 1: the response “r1” has no criterion “Other”"),
        (verdicts(1, True)[0], ["--grader", "baseline"], "“baseline” is run by this site"),
        (verdicts(1, True)[0], ["--run", "b"], "There is no run named “b”. Choose from: a"),
        ({"prompt_id": "q9", "completion": "?"}, [], "line 1: the dataset “main” has no prompt_id “q9”"),
        (answered(1), ["--run", "a", "--dataset", "other"], "The run “a” already answers the dataset “main”"),
        (answered(2), ["--run", "a@2"], "cannot name a run"),
        (labelled(1, {"a": 1}, occurrence=10_001), [], "line 1: occurrence: should be less than"),
    ],
)
def test_a_file_that_contradicts_the_project_is_refused(load, row, options, message):
    load([answered(1)], "--run", "a")
    load([labelled(1, {"a": 1})])
    load(verdicts(1, True))
    with pytest.raises(CommandError, match=message):
        load([row], *options)


@pytest.mark.parametrize(
    ("name", "slug", "message"),
    [("absent", "p", "Cannot read absent"), ("", "p", "is not a file"), ("absent", "a b", "cannot name a project")],
)
def test_a_bad_path_or_project_name_is_refused(command, tmp_path, name, slug, message):
    with pytest.raises(CommandError, match=message):
        command("import_data", tmp_path / name, "--project", slug)


def test_a_conversation_is_stored_once_whatever_its_rubrics(load, project):
    load([conversation(1)])
    load([conversation(1, [1])], "--dataset", "local")
    assert [entry.rubric.items.count() for entry in project.conversations.get().entries.order_by("pk")] == [3, 1]


def test_a_run_finds_the_dataset_that_it_fits_and_asks_if_several_do(load, put):
    load([conversation(1)], "--dataset", "full")
    load([conversation(1, [5])], "--dataset", "consensus")
    assert "dataset consensus" in put(allresults([graded(answered(1, points=[5]), True)]))
    with pytest.raises(CommandError, match=r"Say which: full, consensus. The option is --dataset."):
        load([{"prompt_id": "q1", "completion": "Rest."}])


def test_two_files_of_one_name_do_not_merge_into_one_run_unasked(load):
    load([answered(1)])
    other_system = [answered(1, "Other.", completion_id="other")]
    with pytest.raises(
        CommandError, match=r"line 1: the run “rows”, whose name comes from the file, .* The option is --run"
    ):
        load(other_system)
    assert "added 1 response" in load(other_system, "--run", "rows")


def test_an_id_in_two_runs_needs_the_run(load):
    for run in "ab":
        load([answered(1)], "--run", run)
    with pytest.raises(CommandError, match=r"Say which: a, b. The option is --run."):
        load(verdicts(1, True))
    load(verdicts(1, True), "--run", "b")
    assert Judgment.objects.get().item.response.run.name == "b"


def test_repeated_verdicts_match_repeated_samples_and_criteria_in_order(load):
    twice = answered(1, rubrics=[{"criterion": "Same", "points": points} for points in (9, -8)])
    load([twice, twice])
    rows = [{"completion_id": "r1", "rubric": "Same", "criteria_met": met} for met in (True, False, False, True)]
    load(rows)
    met = Judgment.objects.filter(outcome=1).values_list("item__response__occurrence", "item__rubric_item__points")
    assert sorted(met) == [(0, 9), (1, -8)]
    with pytest.raises(CommandError, match="line 5: the file has more verdicts"):
        load([*rows, rows[0]])


def test_criteria_that_share_a_long_start_stay_apart(load):
    texts = ["x" * 200 + end for end in "ab"]
    load([answered(1, rubrics=[{"criterion": text, "points": 1} for text in texts])])
    load([{"completion_id": "r1", "rubric": texts[1], "criteria_met": True}])
    assert Judgment.objects.get().item.criterion.text == texts[1]


def test_a_meta_evaluations_response_has_only_the_items_that_its_rows_name(load, figures):
    load([conversation(1)])
    load([labelled(1, {"a": 1, "b": 1})] * 2)
    assert list(Item.objects.order_by("pk").values_list("occurrence", "cluster")) == [(0, CLUSTER), (1, CLUSTER)]
    assert figures("agreement")["labels"] == 4


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("own", [[], [SYSTEM]])
def test_a_system_message_is_the_runs_unless_the_eval_file_has_it_too(put, project, order, own):
    turns = conversation(1)["prompt"]
    run = allresults([graded(answered(1, prompt=[SYSTEM, *turns]), True, True, True)])
    for content in [run, json_lines([conversation(1, prompt=own + turns)])][::order]:
        put(content)
    assert project.conversations.get().messages == own + turns
    assert project.conversations.get().tags == ["theme:hedging", "language:en"]
    assert Response.objects.get().preamble == [SYSTEM]


def test_labels_may_name_responses_that_the_project_lacks(put):
    put(f"{HEADER}\nx,Is kind,a,yes\ny,Is kind,a,no\n")
    assert sorted(Response.objects.values_list("conversation__prompt_id", "text")) == [("x", None), ("y", None)]
    put(f"{HEADER},prompt_id\nx,Is kind,b,yes,q\ny,Is kind,b,no,q\n")
    assert list(Response.objects.values_list("conversation__prompt_id", flat=True)) == ["q", "q"]


def test_stray_spaces_in_a_sheet_do_not_split_an_item(put, figures):
    put(f"{HEADER}\nx,Is très kind,a,yes\nx, Is tre\u0300s\xa0kind ,b,no\n")
    assert (figures("agreement")["items"], figures("agreement")["labels"]) == (1, 2)


def test_a_programs_criteria_that_differ_in_a_space_stay_apart(load):
    for text in "Is kind", "Is kind ":
        load([labelled(1, {"a": 1}, rubric=text)])
    assert Item.objects.count() == 2


def test_a_run_named_by_its_labels_takes_its_responses_later(load):
    load([labelled(1, {"a": 1})], "--run", "mine")
    with pytest.raises(CommandError, match="already holds other labelled responses"):
        load([answered(2)], "--run", "mine")
    load([answered(1), answered(2)], "--run", "mine")
    item = Judgment.objects.get().item
    assert (item.response.run.dataset.name, item.rubric_item.points, Item.objects.count()) == ("main", 5, 6)


def test_an_empty_response_is_a_text_that_no_later_file_replaces(load):
    load([labelled(1, {"a": 1}, completion="")])
    with pytest.raises(CommandError, match="already names another response"):
        load([labelled(1, {"a": 1})])


def test_a_file_cannot_give_labels_in_a_members_name(load, join):
    name = join("member").member.rater.name
    with pytest.raises(CommandError, match="is a member of this project and did not give this label"):
        load([labelled(1, {name: 1})])


def test_a_small_file_cannot_imply_a_great_many_items(load, monkeypatch):
    monkeypatch.setattr(items, "MAX_IMPLIED", 100)
    with pytest.raises(CommandError, match="line 2: too many repeats"):
        load([labelled(n, {"a": 1}, occurrence=200) for n in (1, 2)])


def test_the_same_ids_in_another_project_are_other_things(load, command):
    load([answered(1)], project="other")
    load([answered(1, "Ours.", prompt="Our question?")])
    load(verdicts(1, True))
    (row,) = map(json.loads, command("export_data", "--project", "other", "--kind", "eval").splitlines())
    assert row["prompt"][0]["content"] == "Question 1?"
    assert Judgment.objects.get().item.response.text == "Ours."
