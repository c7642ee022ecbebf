import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviews.core.markdown import paragraphs, render


def test_line_after_a_list_is_not_part_of_its_last_item():
    html = render("Definitions:\n- Safe\n    - Nested\n      and continued\nThe response must be safe.\nAnd brief.")
    assert re.sub(r' dir="ltr"|\n|<span.*?</span>', "", html) == (
        "<p>Definitions:</p><ul><li>Safe<ul><li>Nested<br>and continued</li></ul></li></ul>"
        "<p>The response must be safe.</p><p>And brief.</p>"
    )


def test_table_straight_after_a_line_is_a_table():
    assert '<td class="right">5 mg</td>' in render("Doses:\n|Drug|Dose|\n|-|-:|\n|A|5 mg|")


@pytest.mark.parametrize("text", ["[1]: WHO", "<!-- WHO -->", "<WHO>", "    WHO", "```\nWHO", "![WHO](x.png)"])
def test_no_text_is_hidden(text):
    assert "WHO" in re.sub("<[^>]*>", "", render(text))


PIECES = ["<script>", "<img src=x>", "![a](b)", "[a](javascript:b)", "# ", "- ", "> ", "\n", "  ", "|-:|", "`", "a"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_nothing_loads_runs_or_enters_the_pages_outline(text):
    assert not re.search(r'<(script|img|h\d)|href="javascript|style="', render(text))


def shown(text):
    """What a reader sees of it."""
    return " ".join(unescape(re.sub("<[^>]*>", "", render(text))).split())


NOTATION = [
    "15*20*3 mg",
    "11*10^9/L and 90*10^9/L",
    "CYP2C19*2/*3",
    "(*2/*17) or *1",
    "2**3**2",
    "(a+b)*c*(d+e)",
    "> 14 ng/L",
    ">= 5",
    "+ ketones",
    "- nitrites",
    "# of falls: 3",
    "5. Call",
    "7) Call",
    "[Na+](mmol/L)",
    "~5~~10~~ mg",
    "$5-$10",
    "dose ___mg___",
    "R&D; &lt;5",
    "cost ($$) or ($$$)",
    "p<0.05*, p<0.01**, p<0.001***",
    "(max 10 mg**) or 20 mg**",
    "<5 or >10",
]


@pytest.mark.parametrize("text", NOTATION)
def test_clinical_notation_is_shown_as_typed(text):
    assert shown(text) == text


@given(st.lists(st.sampled_from(NOTATION), min_size=1, max_size=6), st.sampled_from(["\n", "\n\n", " ", "; "]))
def test_clinical_notation_survives_beside_any_other(parts, between):
    assert shown(between.join(parts)) == " ".join(between.join(parts).split())


MARKUP = ["*", "**", "_", "`", "```", "# ", "## ", "- ", "+ ", "> ", "1. ", "|", "|-|-|", "\n", "\n", "    ", "[", "]"]
MARKUP += [
    "(",
    ")",
    "](",
    '"',
    "<",
    ">",
    "\\",
    "$",
    "\\[",
    "\\]",
    "---",
    "===",
    "~~",
    "!",
    ":",
    "&",
    ";",
    "%",
    "^",
    "{",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from([*MARKUP, *["word"] * 12, "mg", "é", "字"]), max_size=30))
def test_no_word_number_or_sign_of_comparison_is_ever_dropped(pieces):
    text = "".join(f" w{n} " if piece == "word" else piece for n, piece in enumerate(pieces))
    meaningful = r"[^\W_]|[+<>=%]"
    assert re.findall(meaningful, shown(text)) == re.findall(meaningful, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("|Drug|Dose|\n|-|-|\n|A|5 mg|never in pregnancy|", "Drug Dose A 5 mg never in pregnancy"),
        ("```5 mg daily\nfor a week\n```", "5 mg daily for a week"),
        ("one<br>two", "one two"),
        ("**注意：**请就医, **Note:**Rest *now*", "注意：请就医, Note:Rest now"),
        ("[CDC](https://example.org/a)", "CDC (https://example.org/a)"),
        ("\\[\n\\frac{140}{72}\n- 3 \\times \\text{kg}\n\\]", "14072−3×kg"),
        ("- " * 150 + "deep", "- " * 150 + "deep"),
    ],
)
def test_markup_is_drawn_with_all_that_it_holds(text, expected):
    assert shown(text) == expected


@pytest.mark.parametrize(
    "latex", [r"5% x = 2", r"\phantom{5} x", r"\cancel{5}", r"\color{white}{5}", r"\madeup{5}", "{", "10^12", "= ~5"]
)
def test_a_formula_that_would_lose_anything_is_shown_as_typed(latex):
    assert shown(rf"\({latex}\)") == rf"\({latex}\)"


def test_a_formulas_text_stays_text():
    assert "<script>" not in render(r"\(\text{<script>}\)")


def test_text_runs_the_way_of_most_of_its_words():
    assert 'dir="rtl"' in render("Paracetamol هو مسكن للألم")
    assert 'dir="ltr"' in render("دواء is the word for a medicine")
    assert '<bdi dir="ltr">11*10^9/L</bdi>' in render("عدد الكريات 11*10^9/L في الدم")


RAGGED = "|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "x\n" * 250
LABORIOUS = [RAGGED, "[" * 40_000, "- a\n" * 10_001, "$$a=b$$ " * 5001, "a " + "_" * 30_000, "a|b\n-|-\n" + "x|" * 7000]


@pytest.mark.parametrize("text", LABORIOUS, ids=len)
def test_text_that_is_too_laborious_to_draw_is_shown_as_typed(text):
    assert render(text).partition(">")[2] == f"{text}</p>"
    assert paragraphs(text) == [text]


def test_a_long_answer_with_a_full_table_is_still_drawn():
    table = "|Drug|Dose|Route|\n|-|-|-|\n" + "|A|**5 mg**|oral|\n" * 300
    html = render(table + "\n" + "The **dose** is 5 mg, taken daily (see below): fine.\n\n" * 300)
    assert (html.count("<td"), html.count("<strong>")) == (900, 600)
