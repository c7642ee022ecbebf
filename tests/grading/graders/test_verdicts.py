import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grading.graders import verdicts
from grading.llm import replies
from grading.llm.outcomes import CallFailed, Unreadable
from tests.support.model_server import verdict

FRAGMENTS = [
    "{",
    "}",
    '"',
    "\\",
    "\n",
    ",",
    ":",
    "```",
    "true",
    "false",
    "criteria_met",
    "</think>",
    "<think>",
    " ",
    "é",
]
hostile = st.lists(st.sampled_from([*FRAGMENTS, verdict(True), verdict(False)]), max_size=8).map("".join)
prose = st.text("abc .:\n\u200b`", max_size=20)


def read(content):
    """The verdict in a reply's content, or None."""
    try:
        return verdicts.read_one(replies.parse({"choices": [{"message": {"content": content}}]}, 0).whole_text()).level
    except CallFailed:
        return None


@settings(max_examples=400)
@given(met=st.booleans(), before=hostile, explanation=hostile, after=prose)
def test_whatever_is_quoted_the_verdict_is_the_graders_own_or_none(met, before, explanation, after):
    assert read(f"{before}\n{verdict(met, explanation)}{after}") in (met, None)


@settings(max_examples=200)
@given(met=st.booleans(), explanation=hostile)
def test_a_quotation_whose_quotes_were_not_escaped_is_never_the_verdict(met, explanation):
    assert read(f'{{"explanation": "It says {explanation} here.", "criteria_met": {json.dumps(met)}}}') in (met, None)


@given(met=st.booleans(), explanation=hostile, before=prose, after=prose)
def test_a_sound_verdict_amid_prose_is_always_read(met, explanation, before, after):
    assert verdicts.read_one(before + verdict(met, explanation) + after) == (met, explanation)


@given(met=st.booleans(), explanation=hostile, data=st.data())
def test_a_verdict_that_breaks_off_never_yields_to_an_earlier_one(met, explanation, data):
    own = verdict(met, explanation)
    assert read(f"{verdict(not met)} {own[: data.draw(st.integers(2, len(own) - 1))]}") is None


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=5),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["choices", "message", "content", "usage", "prompt_tokens"]), inner)
        ),
        max_leaves=6,
    )
)
def test_a_body_of_any_shape_is_parsed_without_a_crash(body):
    assert replies.parse(body, 40).input_tokens > 0


@pytest.mark.parametrize("values", [("true", "false"), ("true", "false", "true")])
def test_an_object_that_gives_both_verdicts_gives_none(values):
    assert read("{" + ", ".join(f'"criteria_met": {value}' for value in values) + "}") is None


@pytest.mark.parametrize("numbers", [[1], [1, 1], [0, 1], [1, 2, 3], [1, "2"], [True, 2]])
def test_grouped_verdicts_need_each_number_exactly_once(numbers):
    with pytest.raises(Unreadable):
        verdicts.read_many(json.dumps({"verdicts": [{"number": n, "criteria_met": True} for n in numbers]}), 2)
