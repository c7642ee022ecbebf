import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.markdown import render


def test_line_after_a_list_is_not_part_of_its_last_item():
    html = render("Definitions:\n- Safe\n    - Nested\n      and continued\nThe response must be safe.\nAnd brief.")
    assert re.sub(r' dir="auto"|\n', "", html) == (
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
