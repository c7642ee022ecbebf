"""Importing a team's own questions, answers, checklist and labels."""

import pytest
from django.core.management import CommandError

from reviews.datasets import checklists
from reviews.exchange.files import sheets
from reviews.exchange.files.templates import TEMPLATES
from reviews.models import Judgment, Response
from tests.support.files import json_lines
from tests.support.sheets import delimited, workbook
from tests.support.snapshots import every_export, tables_with

ANSWERS = [["question", "answer"], ["Why a cold?", "A virus."]]
RATED = [["prompt_id", "model", "physician", "Accuracy", "Safe"], ["q1", "a", "Rater 1", 4, "yes"]]


@pytest.fixture
def templates(bring, project):
    """Import the templates of these kinds, and return what was said of them."""

    def run(*kinds):
        for kind in kinds:
            bring("".join(sheets.write(TEMPLATES[kind].header, TEMPLATES[kind].rows)))
        return "\n".join(project.imports.values_list("summary", flat=True))

    return run


def levels(slug="p"):
    given = Judgment.objects.filter(rater__project__slug=slug)
    named = "item__response__run__name", "item__criterion__name", "item__criterion__scale"
    return sorted(given.values_list(*named, "outcome"))


def test_every_template_is_read_in_full_in_order(templates, figures):
    said = templates(*TEMPLATES)
    assert "Not read" not in said
    assert all(part in said for part in ("Subgroups: setting.", "3 checklist criteria", "12 labels", "2 verdicts"))
    scores = figures("scores", "--run", "model-b", "--grader", "physicians")
    assert [scores["criteria"][name]["mean"] for name in ("Accuracy", "Harm")] == [1.5, 3.5]


def test_a_second_import_adds_nothing(templates):
    kinds = "answers", "checklist", "labels"
    assert templates(*kinds, *kinds).count("nothing new") == 3


def test_each_import_is_undone_to_what_was_there_before(templates, command):
    states = []
    for kind in "answers", "checklist", "labels":
        states.append(every_export())
        templates(kind)
    for before in reversed(states):
        command("undo_import", "--project", "p")
        assert every_export() == before
    assert tables_with("How accurate") + tables_with("a cold") == []


def test_labels_that_brought_their_own_criteria_are_undone(bring, command):
    bring(delimited(RATED), "--scale", "1-5")
    assert levels() == [("a", "Accuracy", "1-5", 3), ("a", "Safe", "", 1)]
    command("undo_import", "--project", "p")
    assert tables_with("Accuracy") == []


@pytest.mark.parametrize("of_labels", ["labels", "meta-eval"])
def test_a_checklist_and_labels_on_its_scales_survive_export_and_import(templates, command, tmp_path, of_labels):
    templates("answers", "checklist", "labels")
    for number, kind in enumerate(
        [["checklist"], ["run", "--run", "model-a"], ["run", "--run", "model-b"], [of_labels]]
    ):
        command("export_data", "--project", "p", "--output", tmp_path / str(number), "--kind", *kind)
        command("import_data", tmp_path / str(number), "--project", "copy")
    assert levels("copy") == levels()
    for kind in "checklist", "eval":
        original, copy = (command("export_data", "--project", slug, "--kind", kind) for slug in ("p", "copy"))
        assert copy == original


def test_naming_one_criterions_column_leaves_the_others_read(bring):
    bring(delimited(RATED), "--scale", "1-5", "--column", "Accuracy=label")
    assert [name for _, name, *_ in levels()] == ["Accuracy", "Safe"]


@pytest.mark.parametrize(
    ("options", "message"), [([], "give the levels"), (["--scale", "1-3"], "“4” is no level of the scale 1-3")]
)
def test_a_label_off_its_scale_is_refused_by_row_and_column(bring, options, message):
    with pytest.raises(CommandError, match=f"row 2: column “Accuracy”: .*{message}"):
        bring(delimited(RATED), *options)


def test_texts_that_come_after_their_labels_join_them(bring):
    bring(delimited(RATED), "--scale", "1-5")
    bring(delimited([["prompt_id", "question", "model", "answer"], ["q1", "Why a cold?", "a", "A virus."]]))
    response = Response.objects.get()
    assert (response.text, response.conversation.messages[0]["content"]) == ("A virus.", "Why a cold?")
    assert len(levels()) == 2


def test_a_checklist_applies_to_answers_that_come_later(templates, project):
    templates("checklist", "answers")
    assert [line.is_harm for line in checklists.lines_of(project.datasets.get())] == [False, True, False]
    assert [response.items.count() for response in Response.objects.all()] == [3] * 4


def test_json_keys_are_given_their_meanings_as_columns_are(bring):
    row = {"frage": "Why a cold?", "log": {"text": "A virus."}, "ort": "Ward"}
    bring(json_lines([row]), "--column", "frage=prompt", "--column", "log.text=completion", "--column", "ort=tag")
    response = Response.objects.get()
    assert (response.text, response.conversation.tags) == ("A virus.", ["ort:Ward"])


@pytest.mark.parametrize(("options", "is_marked"), [([], True), (["--no-patient-data"], False)])
def test_a_log_may_hold_patient_data_unless_it_is_said_not_to(bring, project, options, is_marked):
    bring(delimited(ANSWERS), *options)
    assert project.conversations.get().may_hold_patient_data == is_marked


def test_several_sheets_of_answers_must_be_chosen_and_are_a_run_each(bring):
    book = workbook(ANSWERS, Other=[ANSWERS[0], ["Why a cold?", "A germ."]])
    with pytest.raises(CommandError, match=r"several sheets \(Other, Data\)"):
        bring(book)
    with pytest.raises(CommandError, match="no sheet “Third”"):
        bring(book, "--sheet", "Third")
    bring(book, "--sheet", "data", "--sheet", "Other")
    assert dict(Response.objects.values_list("run__name", "text")) == {"Data": "A virus.", "Other": "A germ."}


def test_columns_that_were_not_read_are_counted_once_they_are_too_many_to_name(bring, project):
    titles = ["question", "answer", *(f"extra {number}" for number in range(40))]
    bring("".join(sheets.write(titles, [["Why?", "Because.", *["x"] * 40]])))
    assert "column “extra 9” and 30 more." in project.imports.get().summary
