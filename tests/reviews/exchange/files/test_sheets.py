import pytest
from django.core.management import CommandError
from hypothesis import given, settings
from hypothesis import strategies as st

from reviews.core.records import RubricLine
from reviews.exchange.files import fields, grids, meanings
from reviews.exchange.files.kinds import FileKind
from tests.reviews.exchange.files.test_contents import outcome, read
from tests.support.sheets import FORMATS, delimited, repacked, workbook

LONG = [["Response ID", "Criteria", "Rater", "Label"], [7, "Fièvre", "A", True], [7, "Fièvre", "B", "not met"]]
WIDE = [["completion_id", "criterion", "A", "B", "C"], [7, "Fièvre", 1, "N", None]]
GRADED = ["prompt_id", "prompt", "completion_id", "completion", "criterion", "points", "criteria_met"]
SHEET = "xl/worksheets/sheet1.xml"
each_format = pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)


def labels(file):
    """Each read as yes or no."""
    return [
        (item.completion_id, item.criterion, (physician, fields.label(answer)))
        for item in file.items
        for physician, answer in item.labels
    ]


@each_format
@pytest.mark.parametrize("rows", [LONG, WIDE], ids=["long", "wide"])
def test_labels_are_read_in_either_form(save, rows):
    assert labels(read(save(rows))) == [("7", "Fièvre", ("A", True)), ("7", "Fièvre", ("B", False))]


@each_format
def test_empty_cells_of_a_rubric_continue_the_row_above(save):
    rows = [
        ["Our rubrics"],
        ["prompt_id", "User Message", "Criteria", "Points Possible", "axis", "theme"],
        ["q1", "[{'role': 'user', 'content': 'Dose?'}]", "Gives it.", "+8", "Context awareness", "Global health"],
        [None, None, "Scares.", "−2,5"],
        ["q2", "Why?", "Says why.", 3],
    ]
    file = read(save(rows))
    assert file.rubrics["q1"].lines == (
        RubricLine("Gives it.", 8, ("axis:context_awareness",)),
        RubricLine("Scares.", -2.5, ()),
    )
    assert file.conversations["q1"].tags == ["theme:global_health"]
    assert [one.messages[0]["content"] for one in file.conversations.values()] == ["Dose?", "Why?"]


@each_format
def test_a_response_is_text_unless_it_is_a_list_of_messages(save):
    cells = ["Rest,\nthen walk.", '[{"role": "assistant", "content": "Rest."}]', '[{"dose": 5}]']
    file = read(save([["prompt_id", "Assistant Message"], *(["q1", cell] for cell in cells)]))
    assert [response.text for response in file.responses] == [cells[0], "Rest.", cells[2]]


@each_format
def test_an_empty_verdict_is_missing_and_points_beside_it_make_no_rubric(save):
    rows = [["prompt_id", "completion_id", "rubric", "points", "met"], ["q", "r", "a", 1, "no"], ["q", "r", "b", 2]]
    file = read(save(rows))
    assert (file.kind, [item.verdict for item in file.items]) == (FileKind.VERDICTS, ["no", None])


@each_format
def test_identical_samples_of_a_graded_run_stay_two(save):
    sample = [["q", "Dose?", None, "5 mg", "Gives it.", 8, "y"], [None, None, None, None, "Scares.", -2, "n"]]
    file = read(save([GRADED, *sample, *sample]))
    assert (len(file.responses), len(file.rubrics["q"].lines)) == (2, 2)
    assert [item.verdict for item in file.items] == [True, False] * 2


def test_points_beside_physicians_columns_make_no_rubric():
    assert labels(read(b"prompt_id,completion_id,criterion,points,A\nq,r,c,5,y\n")) == [("r", "c", ("A", True))]


def test_a_space_after_every_separator_is_no_part_of_a_cell():
    assert labels(read(b'completion_id, criterion, A\nr, "Short, kind", y\n')) == [("r", "Short, kind", ("A", True))]


@pytest.mark.parametrize("cell", ["level:x; axis:y", "level:x, axis:y", "['level:x', 'axis:y']"])
def test_tags_are_listed_in_any_usual_way(cell):
    file = read(delimited([["prompt_id", "criterion", "points", "tags"], ["q", "c", 1, cell]]))
    assert file.rubrics["q"].lines[0].tags == ("level:x", "axis:y")


def test_names_that_look_the_same_are_one_physician():
    file = read(delimited([LONG[0], [1, "c", "Dr Zoé", "y"], [2, "c", "Dr\xa0Zoe\u0301 ", "y"]]))
    assert {item.labels[0][0] for item in file.items} == {"Dr Zoé"}


def test_a_cell_merged_over_rows_belongs_to_each():
    rows = [LONG[0], LONG[1], [None, *LONG[2][1:]]]
    assert labels(read(workbook(rows, lambda sheet: sheet.merge_range("A2:A4", 7)))) == labels(read(workbook(LONG)))


def test_a_table_far_from_the_corner_keeps_its_rows_and_its_merged_cells():
    rows = [[], [], *([None, None, *row] for row in [LONG[0], LONG[1], [None, *LONG[2][1:]]])]
    file = read(workbook(rows, lambda sheet: sheet.merge_range("C4:C5", 7)))
    assert labels(file) == labels(read(workbook(LONG)))
    assert [item.place.number for item in file.items] == [4, 5]


def test_columns_and_sheets_that_were_passed_over_are_named():
    file = read(workbook([[*LONG[0], "Minutes"], LONG[1]], Notes=[["Read me"]]))
    assert file.unread == ["column “Minutes”", "sheet “Notes”"]


def test_an_error_in_a_cell_is_refused_and_not_taken_for_no_label(bring):
    book = workbook(WIDE, lambda sheet: sheet.write_formula("D2", "=NA()", None, "#N/A"))
    with pytest.raises(CommandError, match="row 2: column “B”: “#N/A” is not"):
        bring(book)


REFUSALS = {
    "f, row 2: column 4 holds “y”, but has no physician's name": b"completion_id,criterion,A,\nr,c,n,y\n",
    "f, row 2: completion_id: “1.23E+15” is a long number": b"completion_id,criterion,A\n1.23E+15,c,n\n",
    "f, row 3: physician: “a.” is nearly “A”": delimited([*LONG[:2], [8, "c", "a.", "y"]]),
    "f, row 3: it has a verdict, but no response": delimited(
        [GRADED, ["q", "?", "r1", "Rest.", "c", 1, "y"], ["q", "?", "r2", "", "c", 1, "n"]]
    ),
    "f, row 3: points: should be a valid number": b'prompt,criterion,points\n?,a,1\n,b,"1,000"\n',
    "f, row 1: two columns both mean prompt: “question” and “prompt”": b"question,prompt,answer\nq,p,a\n",
    "f, row 2: a quotation mark is out of place": b'prompt_id,response\nq,"Rest\n',
    "f has data on several sheets (More, Data)": workbook(LONG, More=[[*LONG[0], "prompt_id"], LONG[1]]),
    "f is an XLS workbook, or has a password": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "f is not an XLSX workbook that can be read": workbook(LONG)[:-200],
    "f spans more than the limit": workbook(LONG, lambda sheet: sheet.write("K1000000", 1)),
    "f spans more than the limit of 10,": workbook(LONG, lambda sheet: sheet.write("XFD1048576", 1)),
    "f needs more than the limit of 768 MB": workbook(LONG, lambda sheet: sheet.write("CA1000000", 1)),
    "f, row 1: it has more than the limit of 2,000 columns": b"completion_id,criterion" + b",A" * 2000,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_sheet_that_could_be_misread_is_refused(message):
    assert outcome(REFUSALS[message]).startswith(message)


def test_too_many_rows_are_refused_before_any_is_parsed(monkeypatch):
    monkeypatch.setattr(grids, "MAX_ROWS", 3)
    assert "more than the limit of 3 rows" in outcome(delimited([LONG[0], ["bad"], *LONG[1:]]))


CELL = st.sampled_from(["", "1", "y", "q", "[{", "[{}]", "[1]", "[{'role': 1, 'content': 2}]", "nan"]) | st.text(
    max_size=3
)


@settings(max_examples=150)
@given(
    titles=st.sampled_from([LONG[0], WIDE[0], GRADED, GRADED[:2] + GRADED[4:6], GRADED[:4], GRADED[2::2]]),
    extra=st.lists(st.sampled_from([*meanings.MEANINGS, ""]), max_size=2),
    rows=st.lists(st.lists(CELL, min_size=9, max_size=9), min_size=1, max_size=3),
)
def test_any_cells_under_any_titles_are_read_or_refused_by_name(titles, extra, rows):
    header = titles + extra
    assert outcome(delimited([header, *(row[: len(header)] for row in rows)])).startswith("f")


@settings(max_examples=8)
@pytest.mark.parametrize("part", [None, SHEET, "xl/sharedStrings.xml", "xl/workbook.xml"])
@given(start=st.floats(0, 1), length=st.integers(0, 9), junk=st.sampled_from([b"", b"<", b"\xff", b"99999999999"]))
def test_a_damaged_workbook_is_read_or_refused_by_name(part, start, length, junk):
    def damage(content):
        at = int(start * len(content))
        return content[:at] + junk + content[at + length :]

    sound = workbook(LONG)
    assert outcome(repacked(sound, part, damage) if part else damage(sound)).startswith("f")
