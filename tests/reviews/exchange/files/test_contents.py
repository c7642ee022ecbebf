import hashlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.core.errors import UserError
from reviews.exchange.files import archives, contents, json_stream, sheets
from reviews.exchange.files.judged import LABEL_COLUMNS
from reviews.exchange.files.kinds import FileKind
from tests.support.files import allresults, graded, json_lines
from tests.support.rows import answered, conversation, labelled, verdicts

HEADER = b"completion_id,criterion,physician,label\n"
RESPONSE = {"prompt_id": "q1", "completion": "Rest."}
ROWS = [answered(1), labelled(1, {"a": 1}), verdicts(1, True)[0], RESPONSE]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\u2028\x85\r\n\"',;=@"))
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content", "points"]), inner),
    max_leaves=4,
)


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "f")
        path.write_bytes(content)
        return contents.read(path, "f", lambda *_: None)


def outcome(content):
    """Any other exception would reach the user as a traceback."""
    try:
        return read(content).name
    except UserError as error:
        return str(error)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (json_lines([conversation(1)]), FileKind.EVAL),
        (json_lines([labelled(1, {"a": 1})]), FileKind.META),
        (json_lines([RESPONSE]), FileKind.RESPONSES),
        (json_lines(verdicts(1, True)), FileKind.VERDICTS),
        (allresults([graded(answered(1), True, True, False)]), FileKind.RESULTS),
        (HEADER + b"r1,Is kind,a,yes\n", FileKind.LABELS),
    ],
    ids=lambda value: value.name if isinstance(value, FileKind) else "",
)
def test_a_files_kind_is_told_from_its_content(content, kind):
    assert read(content).kind == kind


@given(TEXT, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["lines", "crlf", "array", "indented"]))
def test_any_text_survives_any_layout_and_encoding(text, encoding, layout):
    rows = [answered(1, text), answered(2)]
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    written = {
        "lines": "\n".join(lines),
        "crlf": "\r\n\r\n".join(["", *lines, ""]),
        "array": json.dumps(rows, ensure_ascii=False),
        "indented": "\n".join(json.dumps(row, indent=1) for row in rows),
    }[layout]
    assert [response.text for response in read(written.encode(encoding)).responses] == [text, "Answer 2."]


@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"sort_keys": True}, {"separators": (",\n", ":")}])
def test_an_allresults_file_is_read_however_it_is_laid_out(options):
    file = read(allresults([graded(answered(n), True, None, False) for n in (1, 2)], **options))
    assert [item.verdict for item in file.items] == [True, None, False] * 2


@given(
    st.lists(st.tuples(TEXT.filter(str.strip), st.sampled_from(["met", "4"])), min_size=1, max_size=3),
    st.sampled_from(["\ufeff", ""]),
)
def test_a_written_sheet_reads_back_the_same(rows, mark):
    written = "".join(sheets.write(LABEL_COLUMNS, [("r1", text, "a", label) for text, label in rows]))
    assert [(item.criterion, item.labels[0][1]) for item in read((mark + written[1:]).encode()).items] == rows


@pytest.mark.parametrize("row", ROWS, ids=["eval", "meta", "verdict", "response"])
@given(data=st.data())
def test_any_value_in_any_field_is_read_or_refused_by_line(row, data):
    field = data.draw(st.sampled_from([*row, "usage", "occurrence", "ideal_completions_data"]))
    said = outcome(json_lines([row | {field: data.draw(ANY_JSON)}]))
    assert said == "f" or said.startswith("f, line 1: ")


@pytest.mark.parametrize(
    "content",
    [json_lines(ROWS[:1]), allresults([graded(answered(1), True, True, False)], indent=1), HEADER + b'r1,"Is",a,y\n'],
    ids=["lines", "document", "sheet"],
)
@given(start=st.floats(0, 1), length=st.integers(0, 2000), junk=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(content, start, length, junk):
    at = int(start * len(content))
    assert outcome(content[:at] + junk + content[at + length :]).startswith("f")


def second(row):
    return json_lines([conversation(1), row])


REFUSALS = {
    "f holds no records": b"\n \n",
    "f, line 2: not valid JSON": json_lines([RESPONSE]) + b'{"prompt_id": "q',
    "f, line 2: this is not UTF-8": json_lines([RESPONSE]) + b'{"prompt_id": "\xe9"}',
    "f, line 2: a record must be a JSON object": second([1]),
    "f, line 2: prompt: is missing": second({"rubrics": []}),
    "f, line 2: rubrics[0].points: should be a valid number": second(conversation(2, ["many"])),
    "f, line 2: rubrics[1].points: should be a finite number": second(conversation(2, [1, float("nan")])),
    "f, line 2: rubrics[0].points: should be a number": second(conversation(2, [True])),
    "f, line 2: prompt[1].content: is missing": second(
        conversation(2, prompt=[{"role": "user", "content": "?"}, {"role": "user"}])
    ),
    "f, line 2: prompt_id “q1” has another conversation at line 1": second(conversation(1, prompt="Other?")),
    "f, line 2: prompt_id “q1” has another rubric at line 1": second(conversation(1, [1])),
    "f, line 1: it has 2 binary_labels for 1": json_lines([labelled(1, {"a": 1}, binary_labels=[True, True])]),
    "f, example 2: not valid JSON": allresults([graded(answered(n), True, True, True) for n in (1, 2)])[:-30],
    "f, row 2: criterion: is missing": HEADER + b"r1,,a,yes\n",
    "f, record 1: not valid JSON: Expecting property name enclosed in double quotes, near “[{'a'": b"[{'a': 1}]",
    "f, row 2: it has more cells than the header": HEADER + b"r1,Is short, and kind,a,yes\n",
    "f, row 1: a sheet of labels also needs the column label": b"completion_id,criterion,physician\nr1,c,a\n",
    "f has no column that we know": b"Dear colleague,",
    "f is not text that can be read": b"\x89PNG\r\n\x1a\n\0\0\x81",
    "f, line 2: rubrics: List should have at most 1000 items": second(conversation(2, [1] * 1001)),
    "f, line 2: prompt_id: String should have at most 200": second(conversation(2, prompt_id="q" * 201)),
    "f, record 1: the record is nested too deeply": b"[" * 100_000,
    "f, line 1: the record is nested too deeply": b'{"a":' * 100_000 + b"1" + b"}" * 100_000,
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_file_the_row_and_the_cause(message):
    assert outcome(REFUSALS[message]).startswith(message)


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (archives, "MAX_SIZE", json_lines([conversation(1)])),
        (json_stream, "MAX_RECORD", json_lines([RESPONSE, RESPONSE | {"completion": "x" * 200}])),
        (json_stream, "MAX_RECORD", json.dumps([RESPONSE | {"completion": "x" * 200}]).encode()),
    ],
    ids=["file", "line", "record"],
)
def test_what_is_over_a_limit_is_refused(monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 100)
    assert "than the limit" in outcome(content)


def test_nul_is_replaced_but_the_default_id_is_the_hash_of_the_text_as_given():
    (response,) = read(json_lines([RESPONSE | {"completion": "a\0b"}])).responses
    assert (response.text, response.completion_id) == ("a\ufffdb", hashlib.sha256(b"q1a\0b").hexdigest())


def test_a_repeated_tag_counts_once_and_unknown_fields_are_ignored():
    file = read(json_lines([conversation(1, tags=["theme:a", "theme:a"], translation={"lang": "ig"})]))
    assert file.conversations["q1"].tags == ["theme:a"]


@pytest.mark.parametrize("field", ["completion", "response", "prompt_response"])
@pytest.mark.parametrize("value", ["Rest.", [{"role": "assistant", "content": "Rest."}]])
def test_an_eval_row_may_hold_its_response_under_any_of_three_names(field, value):
    assert read(json_lines([conversation(1, **{field: value})])).responses[0].text == "Rest."


def test_healthbench_professional_is_read_under_its_own_names():
    row = {
        "id": "pro-1",
        "conversation": {"messages": [{"role": "user", "content": "Dose?"}]},
        "rubric_items": [{"criterion_text": "Gives the dose.", "points": 8}],
        "physician_response": "5 mg.",
        "use_case": "consult",
        "difficulty": "typical",
        "specialty": "cardiology",
    }
    file = read(json_lines([row]))
    assert file.conversations["pro-1"].tags == ["use_case:consult", "difficulty:typical", "specialty:cardiology"]
    assert file.conversations["pro-1"].ideal["ideal_completion"] == "5 mg."
    assert file.rubrics["pro-1"].lines == (("Gives the dose.", 8, (), "", ""),)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_sheet_is_read_as_a_spreadsheet_saves_it(encoding):
    lines = ["Our ratings;;;", ";;;", "Response ID; Criteria ;Rater;LABEL", "r1;Fièvre;Zoé;Not Met", "r1;Fièvre;b;", ""]
    (item,) = read("\r\n".join(lines).encode(encoding)).items
    assert (item.criterion, item.labels) == ("Fièvre", (("Zoé", "Not Met"),))


@given(st.integers(1, 40), ANY_JSON)
def test_a_document_reads_the_same_wherever_it_is_cut_into_windows(window, extra):
    example = graded(answered(1, "é\n🙂"), True, None, False) | {"extra": extra}
    content = b'{"score": -1.5e-3, "other": NaN, ' + allresults([example] * 2, indent=1)[1:]
    whole = read(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "WINDOW", window)
        assert read(content) == whole
