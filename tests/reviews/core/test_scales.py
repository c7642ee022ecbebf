import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.core import scales
from reviews.core.errors import UserError

WORDED = scales.parse("Poor; Fair;Very good")


@given(st.text("0123456789-;=. \nabAB_–", max_size=12))
def test_a_scale_is_refused_or_has_one_spelling_and_reads_its_own_levels_back(written):
    try:
        scale = scales.parse(written)
    except UserError:
        return
    assert scales.parse(scale.text) == scale
    assert [scale.level_of(scale.written(level)) for level in range(scale.size)] == list(range(scale.size))


@pytest.mark.parametrize("written", ["1-5", "1 – 5", "1 to 5", "1..5", "1;2;3;4;5"])
def test_a_range_is_read_as_people_write_it(written):
    assert scales.parse(written) == scales.Scale("1-5", 1, 5)


@pytest.mark.parametrize(
    "written", ["5-1", "1-11", "3-3", "good", "Good;good", "1=Low;3=High", ";".join("abcdefghijk")]
)
def test_what_is_no_scale_is_refused(written):
    with pytest.raises(UserError, match="is no scale"):
        scales.parse(written)


@pytest.mark.parametrize("cell", ["very_GOOD ", 3, "3.0", "3,0", "3 - Very good", "3 (very good)"])
def test_a_level_is_read_by_its_words_or_its_number(cell):
    assert WORDED.level_of(cell) == 2


@pytest.mark.parametrize("cell", [0, 4, "2.5", "yes", "1 - Very good", ""])
def test_a_level_is_never_guessed(cell):
    with pytest.raises(ValueError, match="is no level of the scale"):
        WORDED.level_of(cell)


@pytest.mark.parametrize("written", ["0 = Cold; 1 = Neutral; 2 = Warm", "2: Warm\n1: Neutral\n0: Cold"])
def test_levels_that_carry_numbers_keep_them(written):
    scale = scales.parse(written)
    assert ([scale.shown(level) for level in range(3)], scale.level_of(1)) == (
        ["0 · Cold", "1 · Neutral", "2 · Warm"],
        1,
    )
