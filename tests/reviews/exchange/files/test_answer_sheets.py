"""Teams' own files of questions and answers, and their checklists."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviews.core.records import ConversationRecord, Place
from reviews.exchange.files import archives, identifiers
from tests.reviews.exchange.files.test_contents import ANY_JSON, outcome, read
from tests.support.files import json_lines
from tests.support.sheets import delimited

WHY, VIRUS, GERM = "Why a cold?", "Because of a virus.", "A germ causes it."
TABLE = "Doses:\n| age | mg | times |\n| 5 | 200 | 3 |"
ASKED, ANSWERED = {"role": "user", "content": WHY}, {"role": "assistant", "content": VIRUS}
PLAIN = delimited([["question", "answer"], [WHY, VIRUS]])
RATED = ["question", "model", "answer", "physician", "Safe"]
ONE, TWO = [(None, VIRUS)], [("Model A", VIRUS), ("Model B", GERM)]
SHAPES = {
    "question and answer": (PLAIN, ONE),
    "gzip": (gzip.compress(PLAIN), ONE),
    "copied from a chat": (b"```csv\n" + PLAIN + b"```\n", ONE),
    "short answers under Chatbot": (delimited([["question", "Chatbot"], [WHY, VIRUS]]), ONE),
    "a table in an answer": (delimited([["input", "output"], [WHY, TABLE]]), [(None, TABLE)]),
    "a column for each model": (delimited([["question", "Model A", "Model B"], [WHY, VIRUS, GERM]]), TWO),
    "row numbers": (delimited([["", "question", "Model A", "Model B"], [0, WHY, VIRUS, GERM]]), TWO),
    "one model is wordy": (
        delimited([["question", "Model A", "Model B"], [WHY, VIRUS, GERM * 9]]),
        [("Model A", VIRUS), ("Model B", GERM * 9)],
    ),
    "a model column": (delimited([RATED[:3], [WHY, *TWO[0]], ["", *TWO[1]]]), TWO),
    "messages": (json_lines([{"messages": [ASKED, ANSWERED]}]), ONE),
    "messages in a cell": (delimited([["messages"], [str([ASKED, ANSWERED])]]), ONE),
    "ShareGPT": (
        json_lines([{"conversations": [{"from": "human", "value": WHY}, {"from": "gpt", "value": VIRUS}]}]),
        ONE,
    ),
    "other keys": (json.dumps([{"input": WHY, "output": a, "meta": {"model": m}} for m, a in TWO]).encode(), TWO),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_its_conversation_and_responses(shape):
    content, responses = SHAPES[shape]
    file = read(content)
    assert [one.messages for one in file.conversations.values()] == [[ASKED]]
    assert [(one.run, one.text) for one in file.responses] == responses


@pytest.mark.parametrize(
    "content",
    [
        delimited([["prompt_id", "Model", "completion"], *(["q1", *one] for one in TWO)]),
        json_lines({"prompt_id": "q1", "model": model, "completion": text} for model, text in TWO),
    ],
    ids=["sheet", "json"],
)
def test_two_models_responses_to_known_conversations_are_not_pooled(content):
    assert [(one.run, one.text) for one in read(content).responses] == TWO


def test_anthropics_tool_calls_and_results_are_kept():
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "chart", "input": {"bed": 2}}]}
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "No fever"}]}
    (conversation,) = read(json_lines([{"messages": [ASKED, call, result, ANSWERED]}])).conversations.values()
    _, called, told = conversation.messages
    assert called["tool_calls"][0]["function"] == {"name": "chart", "arguments": '{"bed": 2}'}
    assert told == {"role": "tool", "content": "No fever", "tool_call_id": "1"}


def test_two_system_prompts_are_compared_on_the_same_conversations():
    rows = [
        {"model": model, "messages": [{"role": "system", "content": model}, ASKED | {"content": question}, ANSWERED]}
        for model in ("brief", "kind")
        for question in (WHY, "How long?")
    ]
    file = read(json_lines(rows))
    assert len(file.conversations) == 2
    assert [one.preamble[0]["content"] for one in file.responses] == ["brief", "brief", "kind", "kind"]


@pytest.mark.parametrize(
    ("question", "answer"),
    [(WHY, ""), (WHY, f"{VIRUS} "), (WHY.replace(" ", "\xa0"), VIRUS.replace(" ", "\xa0")), ("", "")],
)
def test_a_response_that_is_spaced_otherwise_or_left_out_in_its_second_row_is_one(question, answer):
    file = read(delimited([RATED, [WHY, "a", VIRUS, "Rater 1", "yes"], [question, "a", answer, "Rater 2", "no"]]))
    (response,) = file.responses
    assert [item.completion_id for item in file.items] == [response.completion_id] * 2


def test_beside_a_physician_worded_levels_are_labels_and_row_numbers_and_comments_are_not():
    file = read(delimited([["No", *RATED, "Harm", "Harm comment"], [1, WHY, "a", VIRUS, "Rater 1", "y", "Mild", "ok"]]))
    assert [(item.criterion, item.labels[0][1]) for item in file.items] == [("Safe", "y"), ("Harm", "Mild")]
    assert file.unread == ["column “No”", "column “Harm comment”"]


def test_further_columns_are_subgroups_unless_they_name_people_or_rate_answers():
    header = ["question", "answer", "Care setting", "Patient name", "Doctor", "GPT-4 score"]
    rows = [[n, VIRUS, setting, "A", "B", 4] for n, setting in enumerate(["Ward", "ward.", "Home", "Home"])]
    file = read(delimited([header, *rows]))
    assert [one.tags for one in file.conversations.values()] == [["care_setting:Ward"]] * 2 + [
        ["care_setting:Home"]
    ] * 2
    assert file.unread == [f"column “{title}”" for title in header[3:]]


def test_a_checklist_may_sort_its_criteria_by_category():
    file = read(
        delimited([["Category", "Name", "Question", "Levels"], ["Safety", "Risk", "How bad?", "No harm; Mild"]])
    )
    (line,) = file.checklist
    assert (line.name, line.criterion, line.scale, line.is_harm) == ("Risk", "How bad?", "No harm;Mild", True)
    assert file.unread == ["column “Category”"]


def test_raters_columns_beside_a_criterion_are_labels_and_no_checklist():
    file = read(delimited([["Case", "criterion", "Rater 1", "Rater 2"], ["c1", "Is safe.", "yes", "no"]]))
    assert [item.labels for item in file.items] == [(("Rater 1", "yes"),), (("Rater 2", "no"),)]


REFUSALS = {
    "row 1: two columns are titled “answer”": [["question", "answer", "answer"], [WHY, VIRUS, GERM]],
    "row 1: “Rater 1” holds labels, but each row has several responses": [
        ["question", "Model A", "Model B", "Rater 1", "Rater 2"],
        [WHY, VIRUS, GERM, 1, 0],
    ],
    "row 1: a sheet of rubrics also needs the column prompt": [["Query", "criterion", "points"], [WHY, "Is safe.", 5]],
    "row 2: it names no conversation": [["question", "answer"], ["", VIRUS]],
    "row 2: it does not say which model answered": [RATED[:3], [WHY, "", VIRUS]],
    "row 2: physician: is missing": [RATED, [WHY, "a", VIRUS, "", "yes"]],
    "row 2: criterion: is missing": [["criterion", "points"], ["", 5]],
    "row 2: scale: “5-Jan” is no scale": [["criterion", "scale"], ["Is safe.", "5-Jan"]],
    "row 3: “Total” looks like a sum": [["criterion", "points"], ["Is safe.", 5], ["Total", 5]],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_the_row_and_the_cause(message):
    assert outcome(delimited(REFUSALS[message])).startswith(f"f, {message}")


def test_gzip_is_refused_if_it_is_cut_short_or_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(archives, "MAX_GZIP", 2**20)
    assert outcome(gzip.compress(PLAIN)[:-9]).startswith("f is a damaged archive")
    assert outcome(gzip.compress(PLAIN + b"\n" * 2**20)).startswith("f unpacks to more than the limit of 1 MB")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Write to patient@example.test today", ["an email address"]),
        ("MRN: 0000123, DOB 01/01/1900", ["a record number", "a date of birth"]),
        ("Call 202-555-0100", ["a telephone or ID number"]),
        ("My name is Test, of 1 Example Street", ["a name", "an address"]),
        ("BP 120/80, 500 mg every 4-6 h since 2024-01-02, platelets 150000", []),
    ],
)
def test_identifiers_are_told_from_clinical_numbers(text, found):
    record = ConversationRecord(Place("f", "row", 2), "q", [{"role": "user", "content": text}], [], "")
    assert [one.what for one in identifiers.in_record(record)] == found


SOUND = [*(content for content, _ in SHAPES.values()), delimited([RATED, [WHY, "a", VIRUS, "Rater 1", "yes"]])]
JUNK = st.binary(max_size=4) | st.sampled_from([b",", b"\n", b'"', b"[", b"{}", b"null", b"\\ud800", b",label"])


@settings(max_examples=300)
@given(content=st.sampled_from(SOUND), start=st.floats(0, 1), length=st.integers(0, 20), junk=JUNK)
def test_a_damaged_file_of_answers_is_read_or_refused_by_name(content, start, length, junk):
    at = int(start * len(content))
    assert outcome(content[:at] + junk + content[at + length :]).startswith("f")


@settings(max_examples=100)
@given(key=st.sampled_from([*RATED, "messages", "role", "content", "tool_calls", "tags", "usage"]), value=ANY_JSON)
def test_any_value_in_a_log_is_read_or_refused_by_name(key, value):
    in_record = {"question": WHY, "answer": VIRUS, "physician": "Rater 1", "Safe": True} | {key: value}
    in_message = {"messages": [ASKED, ANSWERED | {key: value}]}
    assert outcome(json_lines([in_record])).startswith("f")
    assert outcome(json_lines([in_message])).startswith("f")
